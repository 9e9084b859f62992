//! A private OpenLDAP server that loads the plug-in, on a Unix socket. `make slapd` unpacks it.

use crate::daemon::{TestDaemon, wait_until};
use crate::process::{CommandOutput, create_temp_directory, find_artifact, run_command};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

pub const SUFFIX: &str = "dc=example,dc=org";
/// The password of every entry at the start.
pub const INITIAL_PASSWORD: &str = "initial";
/// The user who may add entries and write any password. `root` is the root DN.
pub const HELP_DESK: &str = "helpdesk";

pub struct SlapdOptions {
    /// The entries are `uid=user1` and so on, with the real name Vexquil Norbrandt.
    pub user_count: usize,
    pub thread_count: usize,
    pub has_plugin: bool,
}

impl Default for SlapdOptions {
    /// 16 threads is slapd's default.
    fn default() -> Self {
        Self { user_count: 10, thread_count: 16, has_plugin: true }
    }
}

/// Every method panics on failure.
pub struct Slapd {
    process: Child,
    directory: tempfile::TempDir,
    /// Separate, because a socket's path is limited to 107 bytes.
    socket_directory: tempfile::TempDir,
}

fn get_unpacked_root() -> PathBuf {
    std::env::var_os("ZIPF_PEERS").expect("ZIPF_PEERS is not set: use the Makefile").into()
}

fn get_library_directory() -> PathBuf {
    get_unpacked_root().join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH))
}

/// Returns a command for the unpacked `usr/PROGRAM`.
fn build_command(program: &str) -> Command {
    let path = get_unpacked_root().join("usr").join(program);
    assert!(path.exists(), "{} does not exist: run `make slapd`", path.display());
    let mut command = Command::new(path);
    command.env("LD_LIBRARY_PATH", get_library_directory()).env("LDAPNOINIT", "1");
    command
}

pub fn format_dn(user: &str) -> String {
    format!("uid={user},{SUFFIX}")
}

/// Returns the LDIF of a user's entry.
pub fn format_user_entry(user: &str, password: &str) -> String {
    format!(
        "dn: {}\nobjectClass: inetOrgPerson\nuid: {user}\ncn: Vexquil Norbrandt\nsn: Norbrandt\n\
         userPassword: {password}\n\n",
        format_dn(user)
    )
}

/// Returns the text of slapd.conf, and the LDIF of the initial entries.
fn format_configuration(directory: &Path, options: &SlapdOptions) -> (String, String) {
    let (root, plugin) = (get_unpacked_root(), directory.join("libzipf_openldap.so"));
    let version = run_command(build_command("sbin/slapd").arg("-VV"), "").stderr;
    let (overlay_line, policy_line) = match version.contains("slapd 2.5") {
        _ if !options.has_plugin => Default::default(),
        true => (String::new(), format!("pwdCheckModule: {}\n", plugin.display())),
        false => (format!("ppolicy_check_module {plugin:?}"), "pwdUseCheckModule: TRUE\n".into()),
    };
    let include_schema =
        |name| format!("include {:?}\n", root.join(format!("etc/ldap/schema/{name}.schema")));
    let (root_dn, help_desk_dn) = (format_dn("root"), format_dn(HELP_DESK));
    let config = format!(
        "{schemas}modulepath {modules:?}\nmoduleload back_mdb.so\nmoduleload ppolicy.so\n\
         threads {threads}\ndatabase mdb\nmaxsize 1073741824\ndirectory {directory:?}\n\
         suffix {SUFFIX}\nrootdn {root_dn}\nrootpw {INITIAL_PASSWORD}\n\
         access to attrs=userPassword by self write by dn.exact={help_desk_dn} write by * auth\n\
         access to * by dn.exact={help_desk_dn} write by * read\n\
         overlay ppolicy\nppolicy_default cn=policy,{SUFFIX}\n{overlay_line}\n",
        schemas = ["core", "cosine", "inetorgperson"].map(include_schema).concat(),
        modules = root.join("usr/lib/ldap"),
        threads = options.thread_count,
    );
    let mut entries = format!(
        "dn: {SUFFIX}\nobjectClass: domain\ndc: example\n\n\
         dn: cn=policy,{SUFFIX}\nobjectClass: device\nobjectClass: pwdPolicy\n\
         objectClass: pwdPolicyChecker\ncn: policy\npwdAttribute: userPassword\n\
         pwdCheckQuality: 2\n{policy_line}\n"
    );
    let users = (1..=options.user_count).map(|index| format!("user{index}"));
    entries.extend(
        users.chain([HELP_DESK.into()]).map(|user| format_user_entry(&user, INITIAL_PASSWORD)),
    );
    (config, entries)
}

impl Slapd {
    /// Starts a server whose plug-in uses `daemon`, and waits until it listens.
    pub fn start_server(daemon: &TestDaemon, options: SlapdOptions) -> Self {
        let directory = create_temp_directory();
        let socket_directory = tempfile::tempdir().expect("cannot create a temporary directory");
        let get_path = |name| directory.path().join(name);
        let plugin_path = get_path("libzipf_openldap.so");
        fs::copy(find_artifact("libzipf_openldap.so"), &plugin_path).expect("cannot copy");
        fs::set_permissions(plugin_path, Permissions::from_mode(0o644))
            .expect("cannot set the mode");
        let (config, entries) = format_configuration(directory.path(), &options);
        fs::write(get_path("slapd.conf"), config).expect("cannot write");
        let mut slapadd = build_command("sbin/slapadd");
        run_command(slapadd.arg("-qf").arg(get_path("slapd.conf")), entries).assert_success();

        let socket_path = socket_directory.path().join("ldapi");
        let mut command = build_command("sbin/slapd");
        command
            .args(["-d", "none", "-s", "0", "-h", &format_url(&socket_path), "-f"])
            .arg(get_path("slapd.conf"));
        command.env("ZIPF_CONFIG", daemon.get_path("zipfd.toml"));
        command.stderr(File::create(get_path("log")).expect("cannot create the log"));
        let mut process = command.spawn().expect("cannot start slapd");
        wait_until("slapd listens", || {
            let has_exited = process.try_wait().expect("cannot wait").is_some();
            assert!(!has_exited, "slapd exited: {:?}", fs::read_to_string(get_path("log")));
            UnixStream::connect(&socket_path).is_ok()
        });
        Self { process, directory, socket_directory }
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn get_socket_path(&self) -> PathBuf {
        self.socket_directory.path().join("ldapi")
    }

    /// Runs the client `program`, bound as `user`.
    pub fn run_client(
        &self,
        program: &str,
        (user, password): (&str, &str),
        args: &[&str],
        input: &str,
    ) -> CommandOutput {
        let mut command = build_command(&format!("bin/{program}"));
        command.args([
            "-xH",
            &format_url(&self.get_socket_path()),
            "-D",
            &format_dn(user),
            "-w",
            password,
        ]);
        run_command(command.args(args), input)
    }

    /// Runs `ldappasswd` with the credentials `requester`. Returns the server's message if it fails.
    pub fn change_password(
        &self,
        requester: (&str, &str),
        user: &str,
        new_password: &str,
    ) -> Result<(), String> {
        let output =
            self.run_client("ldappasswd", requester, &["-s", new_password, &format_dn(user)], "");
        let message = (output.stdout + &output.stderr).trim().replace("\nAdditional info:", ":");
        if output.exit_code == 0 { Ok(()) } else { Err(message.trim_prefix("Result: ").into()) }
    }

    /// Returns a `PATH` in which `slapd` and `slapcat` use this server's configuration.
    pub fn build_search_path(&self) -> String {
        fs::create_dir(self.get_path("slapd.d")).expect("cannot create the directory");
        let mut converter = build_command("sbin/slaptest");
        converter
            .arg("-f")
            .arg(self.get_path("slapd.conf"))
            .arg("-F")
            .arg(self.get_path("slapd.d"));
        run_command(&mut converter, "").assert_success();
        for program in ["slapd", "slapcat"] {
            let script = format!(
                "#!/bin/sh\nLD_LIBRARY_PATH={:?} exec {:?} -F {:?} \"$@\"\n",
                get_library_directory(),
                get_unpacked_root().join("usr/sbin").join(program),
                self.get_path("slapd.d")
            );
            fs::write(self.get_path(program), script).expect("cannot write");
            fs::set_permissions(self.get_path(program), Permissions::from_mode(0o755))
                .expect("cannot set the mode");
        }
        format!("{}:/usr/bin:/bin", self.directory.path().display())
    }
}

impl Drop for Slapd {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn format_url(socket_path: &Path) -> String {
    format!("ldapi://{}", socket_path.display().to_string().replace('/', "%2F"))
}
