//! The lower bounds of a password change, and the peers. None of this uses pam_zipf's code.

use argon2::{Algorithm, Argon2, Block, Params, Version};
use libc::c_char;
use libloading::Library;
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use zipf_tests::measure::measure_shell_command;
use zipf_tests::pam::TestStack;

/// Argon2id with the default parameters, in memory that is already mapped.
pub struct BareHash {
    argon2: Argon2<'static>,
    blocks: Vec<Block>,
}

impl BareHash {
    pub fn new() -> Self {
        let params = Params::new(19_456, 2, 1, None).unwrap();
        let blocks = vec![Block::new(); params.block_count()];
        Self { argon2: Argon2::new(Algorithm::Argon2id, Version::V0x13, params), blocks }
    }

    pub fn compute_hash(&mut self) {
        self.argon2
            .hash_password_into_with_memory(b"password", &[7; 32], &mut [0; 32], &mut self.blocks)
            .unwrap();
    }
}

/// A SQLite database of the default state's size, with the daemon's durability settings.
pub struct BareCommit(Connection);

impl BareCommit {
    pub fn new(path: &Path) -> Self {
        let database = Connection::open(path).unwrap();
        let sql = "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL;
            CREATE TABLE block (id INTEGER PRIMARY KEY, bytes BLOB);
            WITH RECURSIVE ids (id) AS (SELECT 0 UNION SELECT id + 1 FROM ids WHERE id < 4199)
            INSERT INTO block SELECT id, zeroblob(4000) FROM ids";
        database.execute_batch(sql).unwrap();
        Self(database)
    }

    /// Commits six non-adjacent pages, as one check does.
    pub fn commit_pages(&self, round: u64) {
        let sql = "UPDATE block SET bytes = randomblob(4000) WHERE id IN (?1, ?1 + 700, ?1 + 1400, ?1 + 2100, ?1 + 2800, ?1 + 3500)";
        self.0.execute(sql, [round % 700]).unwrap();
    }
}

#[allow(unsafe_code)]
fn load_library(path: &Path) -> Library {
    // SAFETY: these are Debian's libraries, whose initializers have no preconditions.
    unsafe { Library::new(path) }.unwrap_or_else(|error| panic!("{error}: run `make peers`"))
}

/// Returns a stack of pam_pwquality with its defaults. Builds Debian's dictionary at `dictionary`.
pub fn create_pwquality_stack(dictionary: &Path) -> TestStack {
    let root = PathBuf::from(std::env::var_os("ZIPF_PEERS").expect("run `make bench`"));
    let library_directory = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let find_library = |name: &str| {
        let candidates =
            ["usr", "."].map(|prefix| root.join(prefix).join(&library_directory).join(name));
        candidates.into_iter().find(|path| path.exists()).expect("run `make peers`")
    };
    // Loaded first, so that the module resolves them although they are not installed.
    std::mem::forget(
        ["libcrack.so.2", "libpwquality.so.1"].map(|name| load_library(&find_library(name))),
    );
    let pipeline = "sh sbin/cracklib-format share/dict/* | sbin/cracklib-packer";
    measure_shell_command(
        &format!(
            "cd {root:?}/usr && export LD_LIBRARY_PATH={library_directory} && {pipeline} {dictionary:?}"
        ),
        &[],
    );
    let module = find_library("security/pam_pwquality.so");
    TestStack::new(&format!(
        "password requisite {} dictpath={}\n",
        module.display(),
        dictionary.display()
    ))
}

/// Computes one yescrypt hash at pam_unix's default cost.
#[allow(unsafe_code)]
pub fn compute_yescrypt() {
    type CryptFn = unsafe extern "C" fn(*const c_char, *const c_char) -> *const c_char;
    static LIBCRYPT: LazyLock<Library> = LazyLock::new(|| load_library(Path::new("libcrypt.so.1")));
    // SAFETY: `CryptFn` is crypt's type. It receives two C strings, and returns a third.
    let first_byte = unsafe {
        *LIBCRYPT.get::<CryptFn>(b"crypt").unwrap()(
            c"password".as_ptr(),
            c"$y$j9T$saltsaltsaltsaltsalts.".as_ptr(),
        )
    };
    assert_eq!(first_byte as u8, b'$');
}
