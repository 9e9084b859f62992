//! The memory-mapped list files of a directory, and password lookup in them.

use crate::directory::{FLEET_SUFFIX, ListDirectory, get_index_path, read_list_names};
use crate::format::{FormatError, Header, ListFile, LookupKeys};
use memmap2::{Advice, Mmap, MmapOptions};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Files up to this size are verified when they are opened, which takes a few milliseconds.
const MAX_EAGER_VERIFY_BYTES: usize = 32 << 20;

/// The combined effect of the lists on a password.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LookupResult {
    /// Whether a ban list contains the password, or a word list contains its base word.
    pub is_banned: bool,
    /// The minimum acceptance probability of the soft bans that contain it, or 1.
    pub accept_probability: f64,
    /// Its maximum relative frequency in a seed list, or 0.
    pub seed_fraction: f64,
}

impl Default for LookupResult {
    fn default() -> Self {
        Self { is_banned: false, accept_probability: 1.0, seed_fraction: 0.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    /// The names of the lists are unknown.
    #[error("cannot read the lists in {}: {cause}", path.display())]
    Directory { path: PathBuf, kind: ErrorKind, cause: String },
    /// One list is missing, corrupt or unreadable.
    #[error("the list {name} cannot be used: {cause}; {}", format_remediation(name))]
    List { name: String, kind: ErrorKind, cause: String },
}

fn format_remediation(name: &str) -> String {
    let repair = match name.ends_with(FLEET_SUFFIX) {
        true => "wait a minute for zipfd to download it again".into(),
        false => format!("import it again with `zipfctl list add {name} FILE`"),
    };
    format!("{repair}, or remove it with `zipfctl list remove {name}`")
}

impl ListError {
    /// Returns whether the cause is that this process lacks access to a directory or file.
    pub fn is_permission_denied(&self) -> bool {
        let (Self::Directory { kind, .. } | Self::List { kind, .. }) = self;
        *kind == ErrorKind::PermissionDenied
    }

    fn from_directory_error(path: &Path, error: &io::Error) -> Self {
        Self::Directory { path: path.into(), kind: error.kind(), cause: error.to_string() }
    }

    fn from_list_error(name: &str, error: &io::Error) -> Self {
        let cause = match error.kind() {
            ErrorKind::NotFound => {
                "its file is missing (if the list directory is a mount point, mount it and reload \
                 zipfd)"
                    .into()
            }
            _ => error.to_string(),
        };
        Self::List { name: name.into(), kind: error.kind(), cause }
    }
}

/// Every list that a directory holds or is expected to hold.
#[derive(Default)]
pub struct ListSet {
    lists: Vec<MappedList>,
    directory_error: Option<ListError>,
}

impl ListSet {
    /// Maps the lists in `list_directory`, and writes nothing. A list that cannot be mapped,
    /// including an indexed one whose directory is absent, yields an error from every lookup.
    pub fn open(list_directory: &Path) -> Self {
        let index_path = get_index_path(list_directory);
        let (mut names, mut directory_error) = match read_list_names(&index_path) {
            Ok(names) => (names, None),
            Err(error) => {
                (Default::default(), Some(ListError::from_directory_error(&index_path, &error)))
            }
        };
        let directory = ListDirectory::open(list_directory).and_then(|directory| {
            names.extend(directory.read_names()?);
            Ok(directory)
        });
        if let Err(error) = &directory
            && error.kind() != ErrorKind::NotFound
            && names.is_empty()
        {
            directory_error = Some(ListError::from_directory_error(list_directory, error));
        }
        let lists = names.into_iter().map(|name| MappedList::open(directory.as_ref(), name));
        Self { lists: lists.collect(), directory_error }
    }

    /// Returns the lists, usable or not, sorted by name. Fails if their names cannot be read.
    pub fn get_lists(&self) -> Result<&[MappedList], ListError> {
        self.directory_error.clone().map_or(Ok(&self.lists), Err)
    }

    pub fn find_list(&self, name: &str) -> Option<&MappedList> {
        self.lists.iter().find(|list| list.name == name)
    }

    /// Returns an error for each list that is known to be unusable.
    pub fn get_errors(&self) -> Vec<ListError> {
        let list_errors = self.lists.iter().filter_map(MappedList::get_error);
        self.directory_error.clone().into_iter().chain(list_errors).collect()
    }

    /// Returns an error for each mapped list whose file can no longer be opened in
    /// `list_directory`. Such a list still applies, but only until the set is opened again.
    pub fn find_missing_files(&self, list_directory: &Path) -> Vec<ListError> {
        let open_file = |name| ListDirectory::open(list_directory)?.open_list_file(name);
        let find_error = |name| Some(ListError::from_list_error(name, &open_file(name).err()?));
        let usable_lists = self.lists.iter().filter(|list| list.get_error().is_none());
        usable_lists.map(MappedList::get_name).filter_map(find_error).collect()
    }

    /// Verifies every page of every list, and returns [`Self::get_errors`].
    pub fn verify_lists(&self) -> Vec<ListError> {
        self.lists.iter().for_each(|list| list.verify_pages(&|_, _| ()));
        self.get_errors()
    }

    /// Returns the combined result of the usable lists, and the first error of the others.
    pub fn look_up_password(&self, password: &[u8]) -> (LookupResult, Option<ListError>) {
        let mut keys = LookupKeys::new(password);
        let mut combined = LookupResult::default();
        let mut first_error = self.directory_error.clone();
        for list in &self.lists {
            match list.read_file(|file| file.look_up_keys(&mut keys)) {
                Ok(result) => {
                    combined.is_banned |= result.is_banned;
                    combined.accept_probability =
                        combined.accept_probability.min(result.accept_probability);
                    combined.seed_fraction = combined.seed_fraction.max(result.seed_fraction);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        (combined, first_error)
    }
}

/// One list: its mapping, or the reason why it has none.
pub struct MappedList {
    name: String,
    mapping: Result<Mapping, ListError>,
    /// The first corruption that a read detected.
    read_error: OnceLock<ListError>,
    digest: OnceLock<Option<[u8; 32]>>,
}

impl MappedList {
    fn open(directory: Result<&ListDirectory, &io::Error>, name: String) -> Self {
        let to_error = |error: &io::Error| ListError::from_list_error(&name, error);
        let mapping = directory.map_err(to_error).and_then(|directory| {
            directory.open_list_file(&name).and_then(Mapping::new).map_err(|error| to_error(&error))
        });
        Self { name, mapping, read_error: OnceLock::new(), digest: OnceLock::new() }
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// Returns `None` if the list could not be mapped.
    pub fn get_header(&self) -> Option<Header> {
        self.mapping.as_ref().ok().map(|mapping| mapping.header)
    }

    /// Checks the header and the length. Returns their error, or else any from an earlier read.
    pub fn get_error(&self) -> Option<ListError> {
        self.read_file(|_| Ok(())).err().or(self.read_error.get().cloned())
    }

    /// Verifies every page, after which [`Self::get_error`] returns the result. Calls `progress`
    /// with the number of verified pages and the total.
    pub fn verify_pages(&self, progress: &dyn Fn(u64, Option<u64>)) {
        let _ = self.read_sequentially(|file| file.verify_pages(progress));
    }

    /// Like [`Self::read_file`], with read-ahead.
    fn read_sequentially<T>(
        &self,
        read: impl FnOnce(ListFile) -> Result<T, FormatError>,
    ) -> Result<T, ListError> {
        let bytes = &self.get_mapping()?.bytes;
        // A failure of madvise affects only the speed.
        let _ = bytes.advise(Advice::Sequential);
        let result = self.read_file(read);
        let _ = bytes.advise(Advice::Random);
        result
    }

    /// Returns [`ListFile::compute_digest`], which it caches, or `None` if the list is unusable.
    pub fn get_digest(&self) -> Option<[u8; 32]> {
        let compute_digest = || self.read_sequentially(|file| Ok(file.compute_digest())).ok();
        self.digest.get_or_init(compute_digest).filter(|_| self.get_error().is_none())
    }

    /// Returns the whole file, for a backup. Fails if it is missing or any page is corrupt.
    pub fn get_verified_bytes(&self) -> Result<&[u8], ListError> {
        self.verify_pages(&|_, _| ());
        match self.get_error() {
            Some(error) => Err(error),
            None => Ok(&self.get_mapping()?.bytes),
        }
    }

    fn get_mapping(&self) -> Result<&Mapping, ListError> {
        self.mapping.as_ref().map_err(Clone::clone)
    }

    /// Calls `read` on the file, and records the first error.
    fn read_file<T>(
        &self,
        read: impl FnOnce(ListFile) -> Result<T, FormatError>,
    ) -> Result<T, ListError> {
        self.get_mapping()?.parse_file().and_then(|file| Ok(read(file)?)).map_err(|error| {
            let error = ListError::from_list_error(&self.name, &error);
            self.read_error.get_or_init(|| error.clone());
            error
        })
    }
}

struct Mapping {
    file: File,
    bytes: Mmap,
    header: Header,
}

impl Mapping {
    fn new(file: File) -> io::Result<Self> {
        let bytes = map_file(&file, 0..file.metadata()?.len())?;
        let list_file = ListFile::parse(&bytes)?;
        if bytes.len() <= MAX_EAGER_VERIFY_BYTES {
            list_file.verify_pages(&|_, _| ())?;
        }
        let header = list_file.get_header();
        bytes.advise(Advice::Random)?;
        Ok(Self { file, bytes, header })
    }

    /// Checks the file's length first: reading a mapped page past its end would raise SIGBUS.
    fn parse_file(&self) -> io::Result<ListFile<'_>> {
        self.header.check_file_size(self.file.metadata()?.len())?;
        Ok(ListFile::parse(&self.bytes)?)
    }
}

/// Maps `byte_range` of `file` read-only.
#[allow(unsafe_code)]
pub(crate) fn map_file(file: &File, byte_range: Range<u64>) -> io::Result<Mmap> {
    let length = usize::try_from(byte_range.end - byte_range.start).map_err(io::Error::other)?;
    // SAFETY: list files and backups are replaced by renaming and never written in place, and only
    // their owner and root can open them. If either modifies one, its bytes are only read as
    // integers, with bounds checks, and `Mapping::parse_file` checks its length before each use.
    unsafe { MmapOptions::new().offset(byte_range.start).len(length).map(file) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nix::unistd::{Uid, setfsuid};
    use std::fs::DirBuilder;
    use std::os::unix::fs::DirBuilderExt;

    #[test]
    fn inaccessible_directory_is_permission_error() {
        let state_directory = tempfile::tempdir().unwrap();
        let list_directory = state_directory.path().join("lists");
        DirBuilder::new().mode(0o000).create(&list_directory).unwrap();
        // This removes root's override of file modes in this thread, and is a no-op for others.
        let original_uid = setfsuid(Uid::from_raw(54_321));
        let lists = ListSet::open(&list_directory);
        setfsuid(original_uid);
        std::fs::remove_dir(list_directory).unwrap();
        let error = lists.look_up_password(b"password").1.unwrap();
        assert!(error.is_permission_denied(), "{error}");
        assert_eq!(lists.get_errors(), [error]);
    }
}
