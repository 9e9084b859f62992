//! A private PgBouncer in transaction mode, on the loopback.

use crate::daemon::wait_until;
use crate::postgres::{Postgres, build_pgbouncer_command, find_free_port};
use crate::process::create_temp_directory;
use std::fs::{self, File};
use std::net::TcpStream;
use std::process::Child;

pub struct PgBouncer {
    pub port: u16,
    process: Child,
    _directory: tempfile::TempDir,
}

impl PgBouncer {
    /// Serves the database `zipf` of `server`, with one connection for each pool. `database_options`
    /// extend its connection string, `settings` the section `[pgbouncer]`, and `users` is the `auth_file`.
    pub fn start_pooler(
        server: &Postgres,
        database_options: &str,
        settings: &str,
        users: &str,
    ) -> Self {
        let (port, directory) = (find_free_port(), create_temp_directory());
        let config = format!(
            "[databases]\nzipf = host=127.0.0.1 port={} {database_options}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users.txt\n\
             pool_mode = transaction\ndefault_pool_size = 1\n{settings}\n",
            server.port
        );
        for (name, text) in [("pgbouncer.ini", config.as_str()), ("users.txt", users)] {
            fs::write(directory.path().join(name), text).expect("cannot write");
        }
        let log_path = directory.path().join("log");
        let mut command = build_pgbouncer_command();
        command.arg("pgbouncer.ini").current_dir(directory.path());
        command.stderr(File::create(&log_path).expect("cannot create the log"));
        let mut process = command.spawn().expect("cannot start PgBouncer");
        wait_until("PgBouncer listens", || {
            let status = process.try_wait().expect("cannot wait");
            assert!(status.is_none(), "PgBouncer exited: {:?}", fs::read_to_string(&log_path));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, process, _directory: directory }
    }

    pub fn get_pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
