//! A private PostgreSQL server on the loopback, and a fleet of daemons that use it.

use crate::daemon::{FAST_HASH_CONFIG, TestDaemon, wait_until};
use crate::process::{CommandOutput, create_temp_directory, find_artifact, run_command};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// The owner is not a superuser, as on a managed database.
const OWNER_ROLE: &str = "fleet_owner";
const OWNER_PASSWORD: &str = "owner-secret";

/// Returns the root of the packages that `make postgres` unpacked, if any, and then the host's.
fn list_package_roots() -> Vec<PathBuf> {
    std::env::var_os("ZIPF_PEERS").map(PathBuf::from).into_iter().chain(["/".into()]).collect()
}

/// Returns a command that runs `program` as a user other than root, as both servers require. A user
/// namespace changes the uid without adding an account.
fn build_unprivileged_command(program: &Path) -> Command {
    let mut command = Command::new(if geteuid().is_root() { "unshare" } else { "env" });
    if geteuid().is_root() {
        command.args(["--map-user=65534", "--map-group=65534"]);
    }
    if let Some(root) = std::env::var_os("ZIPF_PEERS").filter(|root| program.starts_with(root)) {
        let directory = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        command.env("LD_LIBRARY_PATH", Path::new(&root).join(directory));
    }
    command.arg(program).env("LC_ALL", "C");
    command
}

/// Returns a command for a program in the directory `ZIPF_POSTGRES_BIN`, or else of Debian's PostgreSQL.
fn build_postgres_command(name: &str) -> Command {
    let versions = list_package_roots().into_iter().flat_map(|root| {
        fs::read_dir(root.join("usr/lib/postgresql")).into_iter().flatten().flatten()
    });
    let directory = std::env::var_os("ZIPF_POSTGRES_BIN").map(PathBuf::from).or_else(|| {
        versions.map(|entry| entry.path().join("bin")).find(|path| path.join("postgres").exists())
    });
    build_unprivileged_command(
        &directory.expect("PostgreSQL's server is required: run `make postgres`").join(name),
    )
}

pub(crate) fn build_pgbouncer_command() -> Command {
    let mut paths = list_package_roots().into_iter().map(|root| root.join("usr/sbin/pgbouncer"));
    build_unprivileged_command(
        &paths.find(|path| path.exists()).expect("PgBouncer is required: run `make postgres`"),
    )
}

pub(crate) fn find_free_port() -> u16 {
    let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    address.expect("no free port").port()
}

/// Runs `sql`, and prints unaligned values without headers.
pub fn run_psql(url: &str, sql: &str) -> CommandOutput {
    run_command(build_postgres_command("psql").args(["-XAtq", "-v", "ON_ERROR_STOP=1", url]), sql)
}

/// Every method panics on failure.
pub struct Postgres {
    pub port: u16,
    process: Option<Child>,
    directory: tempfile::TempDir,
}

impl Postgres {
    fn new() -> Self {
        Self { port: find_free_port(), process: None, directory: create_temp_directory() }
    }

    /// Starts a server with the empty database `zipf`.
    pub fn start_primary() -> Self {
        let mut server = Self::new();
        let mut initdb = build_postgres_command("initdb");
        initdb.args(["-N", "-U", "postgres", "-E", "UTF8"]).arg(server.get_path("data"));
        run_command(&mut initdb, "").assert_success();
        let access_rules = "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
        fs::write(server.get_path("data/pg_hba.conf"), access_rules).expect("cannot write");
        server.append_config(
            "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\njit = off\n\
             password_encryption = scram-sha-256",
        );
        server.start_process();
        let sql = format!(
            "CREATE ROLE {OWNER_ROLE} LOGIN CREATEROLE PASSWORD '{OWNER_PASSWORD}';
             CREATE DATABASE zipf OWNER {OWNER_ROLE};"
        );
        run_psql(&server.format_url("postgres", "postgres"), &sql).assert_success();
        server
    }

    /// Starts a standby, which every later commit on this server waits for.
    pub fn start_synchronous_standby(&self) -> Self {
        let mut standby = Self::new();
        let mut backup = build_postgres_command("pg_basebackup");
        backup.args(["-RN", "-c", "fast", "-d", &self.format_url("postgres", "postgres"), "-D"]);
        run_command(backup.arg(standby.get_path("data")), "").assert_success();
        standby.start_process();
        self.run_sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf();");
        wait_until("the standby is synchronous", || {
            self.run_sql("SELECT sync_state FROM pg_stat_replication") == "sync"
        });
        standby
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Appends to `postgresql.conf`, for the next start.
    pub fn append_config(&self, lines: &str) {
        let file = File::options().append(true).open(self.get_path("data/postgresql.conf"));
        writeln!(file.expect("initdb creates the file"), "{lines}").expect("cannot write");
    }

    pub fn start_process(&mut self) {
        let log = File::options().create(true).append(true).open(self.get_path("log"));
        let mut command = build_postgres_command("postgres");
        command.args(["-p", &self.port.to_string(), "-D"]).arg(self.get_path("data"));
        let url = self.format_url("postgres", "postgres");
        let process = command.stderr(log.expect("cannot open the log")).spawn();
        let process = self.process.insert(process.expect("cannot start PostgreSQL"));
        wait_until("PostgreSQL responds", || {
            assert!(process.try_wait().expect("cannot wait").is_none(), "PostgreSQL exited");
            run_psql(&url, "SELECT 1").exit_code == 0
        });
    }

    /// Stops the server without a checkpoint.
    pub fn crash_process(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill(Pid::from_raw(process.id() as i32), Signal::SIGQUIT)
                .expect("cannot signal PostgreSQL");
            process.wait().expect("cannot wait for PostgreSQL");
        }
    }

    /// Applies `postgresql.conf`, `pg_hba.conf` and the TLS files.
    pub fn restart_process(&mut self) {
        self.crash_process();
        self.start_process();
    }

    pub fn get_pid(&self) -> u32 {
        self.process.as_ref().expect("PostgreSQL is not running").id()
    }

    /// Returns the number of sessions of hosts and poolers.
    pub fn count_host_sessions(&self) -> u64 {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE usename LIKE 'zipf%'";
        self.run_sql(sql).parse().expect("not a number")
    }

    pub fn format_url(&self, user_info: &str, database: &str) -> String {
        format!("postgresql://{user_info}@127.0.0.1:{}/{database}", self.port)
    }

    pub fn get_owner_url(&self) -> String {
        self.format_url(&format!("{OWNER_ROLE}:{OWNER_PASSWORD}"), "zipf")
    }

    /// Runs `sql` as the superuser, and returns its trimmed output.
    pub fn run_sql(&self, sql: &str) -> String {
        run_psql(&self.format_url("postgres", "zipf"), sql).assert_success().trim().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash_process();
    }
}

pub struct Fleet {
    pub database: Postgres,
    admin_directory: tempfile::TempDir,
    key: String,
}

impl Fleet {
    pub fn new(capacity: u64) -> Self {
        let fleet = Self::without_schema(&const_hex::encode(rand::random::<[u8; 32]>()));
        fleet.run_fleet_command(&["init", "--capacity", &capacity.to_string()]).assert_success();
        fleet
    }

    /// Starts a server with an empty database. `key` is the site key, in hex.
    pub fn without_schema(key: &str) -> Self {
        let database = Postgres::start_primary();
        let admin_directory = create_temp_directory();
        let config = format!("{FAST_HASH_CONFIG}key_file = 'site.key'");
        for (name, text) in [("zipfd.toml", config.as_str()), ("site.key", key)] {
            fs::write(admin_directory.path().join(name), text).expect("cannot write");
        }
        Self { database, admin_directory, key: key.into() }
    }

    /// Returns a path in the administrator's working directory. `zipf` is the key directory.
    pub fn get_admin_path(&self, name: &str) -> PathBuf {
        self.admin_directory.path().join(name)
    }

    /// Returns `zipfctl fleet ARGS` for the administrator's directory. `--url` defaults to the owner's.
    pub fn build_fleet_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(find_artifact("zipfctl"));
        command.args(["--config", "zipfd.toml", "fleet"]).args(args);
        if !args.contains(&"--url") {
            command.args(["--url", &self.database.get_owner_url()]);
        }
        let directory = self.admin_directory.path();
        // The demos set TMPDIR relative to their own working directory.
        command.current_dir(directory).env("XDG_CONFIG_HOME", directory).env("TMPDIR", directory);
        command
    }

    pub fn run_fleet_command(&self, args: &[&str]) -> CommandOutput {
        run_command(&mut self.build_fleet_command(args), "")
    }

    /// Runs a command that must succeed, and returns the `changed` of its JSON.
    #[track_caller]
    pub fn run_change_command(&self, args: &[&str]) -> bool {
        self.run_fleet_command(&[args, &["--json"]].concat())
            .assert_success()
            .contains("\"changed\": true")
    }

    /// Runs `fleet policy set` on `text`, and returns its output.
    #[track_caller]
    pub fn set_policy(&self, text: &str) -> String {
        run_command(&mut self.build_fleet_command(&["policy", "set", "-"]), text).assert_success()
    }

    /// Runs `fleet list add` on the plain list `text`, and returns its output.
    #[track_caller]
    pub fn add_list(&self, name: &str, text: &str) -> String {
        run_command(&mut self.build_fleet_command(&["list", "add", name, "-"]), text)
            .assert_success()
    }

    /// Enrolls `name` with `options`, and returns the path of its bundle.
    #[track_caller]
    pub fn write_bundle(&self, name: &str, options: &[&str]) -> String {
        let path = self.get_admin_path(&format!("{name}.bundle")).display().to_string();
        self.run_fleet_command(&[&["enroll", name, "--bundle", &path], options].concat())
            .assert_success();
        path
    }

    /// Returns a running host that has joined with a bundle.
    #[track_caller]
    pub fn join_host(&self, name: &str, config: &str) -> TestDaemon {
        start_from_bundle(&self.write_bundle(name, &[]), config)
    }

    /// Returns the `fleet_url` of a new host whose allowance no test reaches.
    pub fn enroll_host(&self, name: &str) -> String {
        self.run_fleet_command(&["enroll", name, "--per-hour", "100000000"])
            .assert_success()
            .trim()
            .into()
    }

    /// Returns a stopped host with the fleet's key and [`FAST_HASH_CONFIG`].
    pub fn create_host(&self, url: &str, config: &str) -> TestDaemon {
        let host = TestDaemon::new(&format!("{FAST_HASH_CONFIG}fleet_url = {url:?}\n{config}"));
        fs::create_dir(host.get_path("key"))
            .and_then(|()| fs::write(host.get_path("key/site.key"), &self.key))
            .expect("cannot write the key");
        host
    }

    /// Returns a running host that has reached the database.
    pub fn start_host(&self, url: &str, config: &str) -> TestDaemon {
        let mut host = self.create_host(url, config);
        host.start_process();
        wait_for_fleet(&host);
        host
    }

    pub fn enroll_and_start_host(&self, name: &str) -> TestDaemon {
        self.start_host(&self.enroll_host(name), "capacity = 20000")
    }

    /// Returns the numbers of submissions and acceptances, including those after the snapshot.
    pub fn get_counts(&self) -> (u64, u64) {
        let sql = "SELECT sum(choices) + min(cardinality(recent_cells)) / 4, sum(accepted) + min(recent_accepted)
                   FROM zipf.generation, zipf.site";
        let row = self.database.run_sql(sql);
        let (submission_count, accepted_count) = row.split_once('|').expect("expected two columns");
        (
            submission_count.parse().expect("not a number"),
            accepted_count.parse().expect("not a number"),
        )
    }
}

/// Waits until `host` reaches the database and has no pending increments.
#[track_caller]
pub fn wait_for_fleet(host: &TestDaemon) {
    wait_until("the host reaches the database", || {
        let fleet = &host.get_status()["fleet"];
        fleet["connected"] == true && fleet["owed"] == 0
    });
}

/// Returns a running host that has joined with the bundle at `path`, and has reached the database.
#[track_caller]
pub fn start_from_bundle(path: &str, config: &str) -> TestDaemon {
    let mut host = TestDaemon::new(&format!("capacity = 1000\n{config}"));
    host.run_zipfctl(&["fleet", "join", path], "").assert_success();
    host.start_process();
    wait_for_fleet(&host);
    host
}

/// Waits until `host` has activated `version` of the manifest with its lists, and reports no problem.
#[track_caller]
pub fn wait_for_policy(host: &TestDaemon, version: u64) {
    wait_until(&format!("the host activates version {version}"), || {
        let status = host.create_client().get_status().expect("zipfd does not respond");
        status.problems.is_empty()
            && status.fleet.is_some_and(|fleet| fleet.policy_version == version)
    });
}

/// Waits until `host` reports a problem that contains `expected`, and returns its message.
#[track_caller]
pub fn wait_for_problem(host: &TestDaemon, expected: &str) -> String {
    let mut message = None;
    wait_until(&format!("the host reports {expected:?}"), || {
        let status = host.create_client().get_status().expect("zipfd does not respond");
        let mut messages = status.problems.into_iter().map(|problem| problem.message);
        message = messages.find(|message| message.contains(expected));
        message.is_some()
    });
    message.expect("the condition was met")
}
