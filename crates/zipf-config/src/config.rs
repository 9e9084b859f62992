//! The configuration's types and default values. `zipfd.toml` has all the keys at its top level.

use std::fmt;
use std::path::PathBuf;
use zipf_proto::{HashParams, LoginAction, Policy, PopularityMode, Threshold};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Applied by a reload.
    pub policy: Policy,
    /// Applied when a state is created.
    pub storage: StorageConfig,
    /// Applied at startup.
    pub paths: PathConfig,
    /// Applied at startup.
    pub fleet: FleetConfig,
    /// The users that directory servers run as. Applied at startup.
    pub directory_users: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StorageConfig {
    /// The number of submissions in the first generation.
    pub capacity: u64,
    pub hash_params: HashParams,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PathConfig {
    pub socket: PathBuf,
    pub state_directory: PathBuf,
    pub key_file: PathBuf,
}

impl PathConfig {
    pub fn get_list_directory(&self) -> PathBuf {
        self.state_directory.join("lists")
    }

    /// Returns the path of the host's copy of the fleet's policy, which every user may read.
    pub fn get_fleet_policy_file(&self) -> PathBuf {
        self.state_directory.join("fleet-policy.toml")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FleetConfig {
    /// `None` on a host that is not in a fleet.
    pub url: Option<Secret>,
    pub password_file: Option<PathBuf>,
    /// Verifies the fleet's policy and lists. Without it, neither applies.
    pub public_key: Option<[u8; 32]>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            policy: Policy {
                mode: PopularityMode::Threshold,
                // The threshold that Wang et al., appendix B, derive from NIST's level 2.
                threshold: Threshold::from_denominator(16384),
                enforce: true,
                min_length: 8,
                min_guesses: zipf_rules::DEFAULT_MIN_GUESSES,
                site_words: Vec::new(),
                attempts_per_day: 20,
                // 15 times the demand of 100,000 accounts that make 3 attempts every 90 days. A
                // 24th of it is below a fleet host's default allowance of 3,600 an hour.
                unverified_checks_per_day: 50_000,
                // Refuses up to four edits, which includes an appended year.
                min_old_distance: 5,
                enforce_for_root: false,
                help_text: String::new(),
                login_action: LoginAction::Warn,
                // Twice the period for which shadow(5) warns of an expiry by default.
                login_grace_days: 14,
                list_weak_accounts: false,
                separate_realms: Vec::new(),
            },
            storage: StorageConfig {
                capacity: 500_000,
                // One of OWASP's minimum configurations for Argon2id.
                hash_params: HashParams { memory_kib: 19_456, passes: 2 },
            },
            paths: PathConfig {
                socket: zipf_proto::DEFAULT_SOCKET.into(),
                state_directory: "/var/lib/zipf".into(),
                key_file: "/var/lib/zipf-key/site.key".into(),
            },
            fleet: FleetConfig::default(),
            directory_users: Vec::new(),
        }
    }
}

/// Text that may contain a password. `Debug` redacts it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl Secret {
    pub fn expose_text(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(hidden)")
    }
}
