use super::*;
use crate::{ReadErrorKind, ReadOptions};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::{assert_matches, fs};
use tempfile::TempDir;
use zipf_lists::{ListSet, LookupResult, record_lists, remove_list};

/// "password" and "pässwörd" (composed), by `sha1sum` and by OpenSSL's MD4 of their UTF-16LE.
const SHA1_LIST: &str =
    "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:3\nf517ddf1d32a112ff1ad55c66d1b12cb38e7e8f7:1\n";
const NTLM_LIST: &str = "8846F7EAEE8FB117AD06BDD830B7586C:3\n0553152250ac01adb4213cb9938663e4:1\n";

/// A temporary state directory.
struct Fixture {
    state_directory: TempDir,
    list_directory: PathBuf,
}

impl Fixture {
    fn new() -> Self {
        let state_directory = tempfile::tempdir().unwrap();
        Self { list_directory: state_directory.path().join("lists"), state_directory }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.state_directory.path().join(name)
    }

    fn add_list(
        &self,
        name: &str,
        role: ListRole,
        min_count: u64,
        list: &str,
    ) -> Result<ImportResult, ImportError> {
        let reader = Reader::from_bytes(list.as_bytes(), &ReadOptions::default())?;
        let options = ImportOptions { name, role, min_count, import_time: 0, force: true };
        import_list(&self.list_directory, reader, options, Arc::new(|_, _| ()))
    }

    fn add_ban_list(&self, name: &str, list: &str) -> Result<ImportResult, ImportError> {
        self.add_list(name, ListRole::Ban, 1, list)
    }

    fn add_word_list(&self, list: &str) -> Result<ImportResult, ImportError> {
        self.add_list("words", ListRole::Words, 1, list)
    }

    fn open_lists(&self) -> ListSet {
        ListSet::open(&self.list_directory)
    }

    #[track_caller]
    fn look_up_password(&self, password: impl AsRef<[u8]>) -> LookupResult {
        let (result, error) = self.open_lists().look_up_password(password.as_ref());
        assert_eq!(error, None);
        result
    }

    #[track_caller]
    fn assert_lookup_fails(&self, expected: &str) {
        let lists = self.open_lists();
        let error = lists.look_up_password(b"other").1.expect(expected);
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!error.is_permission_denied());
        assert_eq!(lists.get_errors()[0], error);
    }
}

#[test]
fn every_key_source_matches_every_normal_form() {
    let fixture = Fixture::new();
    for list in [SHA1_LIST, NTLM_LIST, "password\npässwörd", "ｐassword\npa\u{308}sswo\u{308}rd"]
    {
        fixture.add_ban_list("breach", list).unwrap();
        for password in ["password", "ｐａｓｓword", "pässwörd", "pa\u{308}sswo\u{308}rd"] {
            assert!(fixture.look_up_password(password).is_banned, "{password} in {list}");
        }
        for password in ["Password", "password1", "p4ssword"] {
            assert_eq!(fixture.look_up_password(password), LookupResult::default());
        }
    }
    fixture.add_ban_list("breach", NTLM_LIST).unwrap();
    assert!(fixture.look_up_password(b"p\xe4ssw\xf6rd").is_banned);
}

#[test]
fn strictest_matching_list_applies() {
    let fixture = Fixture::new();
    let build_soft_ban = |accept_probability| ListRole::SoftBan { accept_probability };
    fixture.add_list("a", build_soft_ban(0.5), 1, "password\nhalf").unwrap();
    fixture.add_list("b", build_soft_ban(0.1), 1, "password").unwrap();
    fixture.add_list("c", ListRole::Seed, 1, NTLM_LIST).unwrap();
    fixture.add_list("d", ListRole::Seed, 2, "half\npassword\nrare\npassword\nhalf").unwrap();
    for (password, accept_probability, seed_fraction) in
        [("password", 0.1, 0.75), ("half", 0.5, 0.4), ("pässwörd", 1.0, 0.25), ("rare", 1.0, 0.0)]
    {
        let expected = LookupResult { is_banned: false, accept_probability, seed_fraction };
        assert_eq!(fixture.look_up_password(password), expected);
    }
}

#[test]
fn min_count_applies_to_totals() {
    let fixture = Fixture::new();
    let counted_list = "      2 password\n      2 pässwörd\n      1 password";
    for list in [SHA1_LIST, counted_list, "password\npässwörd\npassword\npassword"] {
        let result = fixture.add_list("breach", ListRole::Ban, 3, list).unwrap();
        assert_eq!(result.header.entry_count, 1);
        assert!(fixture.look_up_password("password").is_banned);
        assert!(!fixture.look_up_password("pässwörd").is_banned);
        assert_matches!(
            fixture.add_list("breach", ListRole::Ban, 4, list),
            Err(ImportError::BelowMinCount { min_count: 4, .. })
        );
    }
}

#[test]
fn word_list_matches_case_substitutions_and_affixes() {
    let fixture = Fixture::new();
    let list = "Wolverines\nWOLVERINES\nNew York \nO’Brien\nZürich\nMIT\nСпартак\nblink-182\nab\n";
    let result = fixture.add_word_list(list).unwrap();
    assert_eq!((result.header.entry_count, result.short_word_count), (7, 1));
    for password in [
        "wolverines",
        "#1W0lv3r1n3$2027!",
        "NewYork2027!",
        "new-york-99",
        "OBrien1234",
        "O'Brien#77",
        "ZURICH_2027",
        "MIT@2027!",
        "спартак1922",
        "Blink182!!",
    ] {
        assert!(fixture.look_up_password(password).is_banned, "{password}");
    }
    for password in
        ["wolverines eat purple staplers", "xqWolverines", "83#2mit%57-9", "ab123", "york2027"]
    {
        assert_eq!(fixture.look_up_password(password), LookupResult::default(), "{password}");
    }
}

#[test]
fn list_of_every_three_letter_word_matches_no_random_password() {
    let fixture = Fixture::new();
    let build_word = |index: u32| [676, 26, 1].map(|unit| b'a' + (index / unit % 26) as u8);
    let words: Vec<_> = (0..26 * 26 * 26).map(|index| build_word(index).to_vec()).collect();
    fixture.add_word_list(str::from_utf8(&words.join(&b'\n')).unwrap()).unwrap();
    let (lists, mut rng) = (fixture.open_lists(), StdRng::seed_from_u64(1));
    assert!(lists.look_up_password(b"Qzx2027!").0.is_banned);
    for _ in 0..20_000 {
        let password = [(); 12].map(|()| rng.random_range(b'!'..=b'~'));
        assert!(!lists.look_up_password(&password).0.is_banned, "{}", password.escape_ascii());
    }
}

#[test]
fn word_list_accepts_maximum_count_and_stops_reading_beyond_it() {
    let fixture = Fixture::new();
    let build_list = |word_count| (0..word_count).map(|index| format!("word{index}\n")).collect();
    let full_list: String = build_list(MAX_WORD_COUNT);
    let result = fixture.add_word_list(&(full_list + "WORD7\n")).unwrap();
    assert_eq!(result.header.entry_count, MAX_WORD_COUNT as u64);
    let long_list: String = build_list(MAX_WORD_COUNT + 1);
    assert_matches!(fixture.add_word_list(&long_list), Err(ImportError::TooManyWords(_)));
    // Reading as far as the NUL byte would fail with another error.
    let longer_list = build_list(3 * MAX_WORD_COUNT) + "\0";
    let thread_pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let result = thread_pool.install(|| fixture.add_word_list(&longer_list));
    assert_matches!(result, Err(ImportError::TooManyWords(_)));
    assert!(fixture.look_up_password("Word999999!").is_banned);
}

#[test]
fn word_list_rejects_hashes_and_only_short_words() {
    let fixture = Fixture::new();
    for list in [SHA1_LIST, NTLM_LIST] {
        assert_matches!(
            fixture.add_word_list(list),
            Err(ImportError::Read(ReadError { kind: ReadErrorKind::NoPasswords(_), .. }))
        );
    }
    assert_matches!(fixture.add_word_list("ab\nc.d\n"), Err(ImportError::BelowMinLength(_)));
    assert!(fixture.open_lists().get_lists().unwrap().is_empty());
}

#[test]
fn deleted_list_is_error_until_removed() {
    let fixture = Fixture::new();
    fixture.add_ban_list("deleted", "password").unwrap();
    fixture.add_ban_list("intact", "letmein").unwrap();
    fs::remove_file(fixture.get_path("lists/deleted.list")).unwrap();
    fixture.assert_lookup_fails("deleted cannot be used: its file is missing");
    assert!(fixture.open_lists().look_up_password(b"letmein").0.is_banned);
    remove_list(&fixture.list_directory, "deleted").unwrap();
    assert_eq!(fixture.look_up_password("password"), LookupResult::default());
    assert_matches!(remove_list(&fixture.list_directory, "deleted"), Ok(false));
}

#[test]
fn record_lists_indexes_existing_lists_and_otherwise_writes_nothing() {
    let fixture = Fixture::new();
    record_lists(&fixture.list_directory).unwrap();
    assert_eq!(fs::read_dir(&fixture.state_directory).unwrap().count(), 0);

    fixture.add_ban_list("breach", "password").unwrap();
    fs::remove_dir_all(fixture.get_path("lists.index")).unwrap();
    assert!(fixture.look_up_password("password").is_banned);
    record_lists(&fixture.list_directory).unwrap();
    fs::remove_dir_all(&fixture.list_directory).unwrap();
    record_lists(&fixture.list_directory).unwrap();
    fixture.assert_lookup_fails("breach cannot be used: its file is missing");
}

#[test]
fn truncation_of_mapped_list_is_error_without_crash() {
    let fixture = Fixture::new();
    fixture.add_ban_list("breach", "password").unwrap();
    let lists = fixture.open_lists();
    fs::write(fixture.get_path("lists/breach.list"), "").unwrap();
    let error = lists.look_up_password(b"password").1.unwrap();
    assert!(error.to_string().contains("file of 0 bytes"), "{error}");
    assert_eq!(lists.get_errors().len(), 1);
}

#[test]
fn invalid_names_are_rejected() {
    let fixture = Fixture::new();
    for name in ["", "../up", "a/b", ".draft", "-x", "a b", "a\n", &"a".repeat(65)] {
        let result = fixture.add_ban_list(name, "password");
        assert_matches!(result, Err(ImportError::Update(ListUpdateError::InvalidName)));
        let result = remove_list(&fixture.list_directory, name);
        assert_matches!(result, Err(ListUpdateError::InvalidName));
    }
}

#[test]
fn symbolic_links_are_not_followed() {
    let (fixture, other) = (Fixture::new(), Fixture::new());
    other.add_ban_list("breach", "password").unwrap();
    let target = other.get_path("lists/breach.list");
    let original_bytes = fs::read(&target).unwrap();

    for link in [fixture.get_path("lists"), fixture.get_path("lists.index")] {
        symlink(&other.list_directory, &link).unwrap();
        let error = fixture.add_ban_list("breach", "other").unwrap_err();
        assert!(error.to_string().contains("symbolic link"), "{error}");
        assert!(remove_list(&fixture.list_directory, "breach").is_err());
        assert!(record_lists(&fixture.list_directory).is_err());
        fixture.assert_lookup_fails("symbolic link");
        fs::remove_file(&link).unwrap();
    }

    fs::create_dir(fixture.get_path("lists.index")).unwrap();
    for name in
        ["lists/breach.list", "lists/.breach.added", "lists/.draft", "lists.index/.breach.added"]
    {
        symlink(&target, fixture.get_path(name)).unwrap();
    }
    fixture.assert_lookup_fails("symbolic link");
    fixture.add_ban_list("breach", "other").unwrap();
    assert!(fixture.look_up_password("other").is_banned);
    remove_list(&fixture.list_directory, "breach").unwrap();
    assert_eq!(fs::read(&target).unwrap(), original_bytes);
    assert_eq!(fs::read_dir(&other.list_directory).unwrap().count(), 2);
}
