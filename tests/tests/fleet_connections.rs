//! TLS with the certificates of PostgreSQL's manual, client certificates, and PgBouncer.

use std::fs;
use std::process::Command;
use zipf_tests::generators::{generate_distinct_batch, generate_strong_password};
use zipf_tests::pgbouncer::PgBouncer;
use zipf_tests::postgres::{
    Fleet, run_psql, start_from_bundle, wait_for_fleet, wait_for_policy, wait_for_problem,
};
use zipf_tests::process::run_command;
use zipf_tests::{CommandOutput, TestDaemon};

// The commands of the manual's section "Creating Certificates", for the name localhost.
const SELF_SIGNED_SCRIPT: &str = "
    openssl req -new -x509 -days 365 -nodes -text -out server.crt -keyout server.key -subj /CN=localhost";
const ROOT_SCRIPT: &str = "
    openssl req -new -nodes -text -out root.csr -keyout root.key -subj /CN=root.example.org
    openssl x509 -req -in root.csr -text -days 3650 -extfile /etc/ssl/openssl.cnf -extensions v3_ca -signkey root.key -out root.crt";
const INTERMEDIATE_SCRIPT: &str = "
    openssl req -new -nodes -text -out intermediate.csr -keyout intermediate.key -subj /CN=intermediate.example.org
    openssl x509 -req -in intermediate.csr -text -days 1825 -extfile /etc/ssl/openssl.cnf -extensions v3_ca -CA root.crt -CAkey root.key -CAcreateserial -out intermediate.crt";

/// Returns the manual's commands for a leaf `NAME.crt`. Before OpenSSL 3.2, it is X.509 version 1.
fn format_leaf_script(name: &str, common_name: &str, issuer: &str) -> String {
    format!("
        openssl req -new -nodes -text -out {name}.csr -keyout {name}.key -subj /CN={common_name}
        openssl x509 -req -in {name}.csr -text -days 365 -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial -out {name}.crt")
}

/// Runs `script` in the administrator's directory, and restarts the server with the `server.crt`
/// there. It then admits hosts and the owner only over TLS, hosts by `host_method`.
fn install_certificates(fleet: &mut Fleet, script: &str, host_method: &str) {
    let data_directory = fleet.database.get_path("data");
    let script = format!("umask 077\n{script}\ncp *.crt server.key \"$0\"");
    let mut command = Command::new("sh");
    command.args(["-ec", &script]).arg(&data_directory).current_dir(fleet.get_admin_path(""));
    run_command(&mut command, "").assert_success();
    let rules = format!(
        "host all postgres 127.0.0.1/32 trust\nhostssl all fleet_owner 127.0.0.1/32 scram-sha-256\n\
         hostssl all all 127.0.0.1/32 {host_method}\n"
    );
    fs::write(data_directory.join("pg_hba.conf"), rules).unwrap();
    fleet.database.append_config("ssl = on");
    fleet.database.restart_process();
}

fn format_tls_url(fleet: &Fleet, server: &str, ca_file: &str) -> String {
    let url = fleet.database.get_owner_url().replace("127.0.0.1", server);
    format!("{url}?sslmode=verify-full&sslrootcert={}", fleet.get_admin_path(ca_file).display())
}

fn connect_over_tls(fleet: &Fleet, server: &str, ca_file: &str) -> CommandOutput {
    fleet.run_fleet_command(&["hosts", "--url", &format_tls_url(fleet, server, ca_file)])
}

#[test]
fn self_signed_certificate_is_accepted_only_if_sslrootcert_has_it() {
    let mut fleet = Fleet::new(1000);
    connect_over_tls(&fleet, "localhost", "absent.crt").assert_error_contains("absent.crt");
    connect_over_tls(&fleet, "localhost", "site.key").assert_error_contains("no PEM certificate");
    let script = format!("{SELF_SIGNED_SCRIPT}\nmv server.crt other.crt{SELF_SIGNED_SCRIPT}");
    install_certificates(&mut fleet, &script, "scram-sha-256");
    let url = format_tls_url(&fleet, "localhost", "server.crt");
    run_psql(&url, "SELECT 1").assert_success();
    connect_over_tls(&fleet, "localhost", "other.crt")
        .assert_error_contains("self-signed, and is not in sslrootcert");
    connect_over_tls(&fleet, "127.0.0.1", "server.crt").assert_error_contains("sslmode=verify-ca");
    let by_address = format_tls_url(&fleet, "127.0.0.1", "server.crt").replace("-full", "-ca");
    fleet.run_fleet_command(&["hosts", "--url", &by_address]).assert_success();

    // The bundle has the certificate, so the host does not need the administrator's file.
    let bundle = fleet.write_bundle("a", &["--url", &url]);
    fs::remove_file(fleet.get_admin_path("server.crt")).unwrap();
    start_from_bundle(&bundle, "");

    let script = "openssl req -new -key server.key -subj /CN=localhost |
        openssl x509 -req -signkey server.key -days -1 -out server.crt";
    install_certificates(&mut fleet, script, "scram-sha-256");
    connect_over_tls(&fleet, "localhost", "server.crt").assert_error_contains("Expired");

    fleet.database.append_config("ssl = off");
    fleet.database.restart_process();
    connect_over_tls(&fleet, "localhost", "server.crt")
        .assert_error_contains("does not support TLS");
}

#[test]
fn both_remediations_for_leaf_without_alternative_name_work() {
    let mut fleet = Fleet::new(1000);
    let direct_script = ROOT_SCRIPT.to_owned() + &format_leaf_script("server", "localhost", "root");
    let chain_script = INTERMEDIATE_SCRIPT.to_owned()
        + &format_leaf_script("server", "localhost", "intermediate")
        + "\ncat intermediate.crt >>server.crt";
    for script in [direct_script, chain_script] {
        install_certificates(
            &mut fleet,
            &(script + "\ncat root.crt server.crt >both.crt"),
            "reject",
        );
        run_psql(&format_tls_url(&fleet, "localhost", "root.crt"), "SELECT 1").assert_success();
        let output = connect_over_tls(&fleet, "localhost", "root.crt");
        output.assert_error_contains("no subjectAltName");
        connect_over_tls(&fleet, "localhost", "both.crt").assert_success();
        let recipe = output.stderr.split('`').nth(1).unwrap();
        install_certificates(&mut fleet, recipe, "reject");
        connect_over_tls(&fleet, "localhost", "root.crt").assert_success();
    }
    connect_over_tls(&fleet, "127.0.0.1", "root.crt").assert_error_contains("not valid for name");
    connect_over_tls(&fleet, "localhost", "intermediate.crt")
        .assert_error_contains("invalid peer certificate");

    let script = "openssl req -x509 -key server.key -CA intermediate.crt -CAkey intermediate.key -subj /CN=db \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE | cat - intermediate.crt >server.crt";
    install_certificates(&mut fleet, script, "reject");
    connect_over_tls(&fleet, "localhost", "root.crt").assert_success();
}

#[test]
fn host_authenticates_with_client_certificate() {
    let mut fleet = Fleet::new(1000);
    fleet.enroll_host("a");
    let role = fleet.database.run_sql("SELECT role FROM zipf.host");
    let script = [ROOT_SCRIPT, SELF_SIGNED_SCRIPT, &format_leaf_script("client", &role, "root")];
    fleet.database.append_config("ssl_ca_file = 'root.crt'");
    install_certificates(&mut fleet, &script.concat(), "cert");
    let url = format_tls_url(&fleet, "localhost", "server.crt");
    let join_with = |options: &[&str]| {
        let bundle = fleet.write_bundle("a", &[&["--url", &url], options].concat());
        TestDaemon::new("").run_zipfctl(&["fleet", "join", &bundle], "")
    };
    join_with(&[]).assert_error_contains("requires a valid client certificate");
    join_with(&["--sslcert", "client.crt", "--sslkey", "client.csr"])
        .assert_error_contains("no unencrypted PEM private key");
    let options = ["--url", &url, "--sslcert", "client.crt", "--sslkey", "client.key"];
    let host = start_from_bundle(&fleet.write_bundle("a", &options), "");
    host.submit_batch(generate_distinct_batch(0..3));
    wait_for_fleet(&host);
    assert_eq!(fleet.get_counts().0, 3);
    fleet
        .run_fleet_command(&["hosts", "--url", &format!("{url}&sslcert=client.crt")])
        .assert_error_contains("must be given together");
}

/// Joins the hosts `a` and `b` through `pooler`, and verifies that the database distinguishes them.
fn assert_fleet_works_through_pooler(fleet: &Fleet, pooler: &PgBouncer) {
    let host_url = format!("postgresql://127.0.0.1:{}/zipf", pooler.port);
    let hosts = ["a", "b"]
        .map(|name| start_from_bundle(&fleet.write_bundle(name, &["--host-url", &host_url]), ""));
    fleet.set_policy("min_length = 12");
    fleet.add_list("leak", &generate_strong_password(1));
    std::thread::scope(|scope| {
        for (host, indices) in hosts.iter().zip([0..200, 200..500]) {
            scope.spawn(|| {
                host.submit_batch(generate_distinct_batch(indices));
                wait_for_fleet(host);
                wait_for_policy(host, 2);
            });
        }
    });
    let enrolled = fleet.run_fleet_command(&["hosts", "--json"]).parse_json();
    assert_eq!([&enrolled[0]["choices"], &enrolled[1]["choices"]], [200, 300]);
    assert!(enrolled.as_array().unwrap().iter().all(|host| host["drift"] == serde_json::json!([])));

    fleet.run_fleet_command(&["revoke", "a"]).assert_success();
    wait_for_problem(&hosts[0], "falling back");
    hosts[0].submit_batch(generate_distinct_batch(500..510));
    hosts[1].submit_batch(generate_distinct_batch(510..511));
    wait_for_fleet(&hosts[1]);
    assert_eq!(fleet.get_counts().0, 501);
}

/// Returns the role and the password in `url`.
fn parse_credentials(url: &str) -> (&str, &str) {
    url.trim_prefix("postgresql://").split('@').next().unwrap().split_once(':').unwrap()
}

#[test]
fn pooler_with_forced_user_relays_all_hosts_over_one_connection() {
    let fleet = Fleet::new(1000);
    let url = fleet.run_fleet_command(&["enroll", "pooler", "--pooler"]).assert_success();
    let (role, password) = parse_credentials(&url);
    let options = format!("user={role} password={password}");
    let pooler = PgBouncer::start_pooler(&fleet.database, &options, "auth_type = any", "");
    assert_fleet_works_through_pooler(&fleet, &pooler);
    assert_eq!(fleet.database.count_host_sessions(), 1);

    let pooler_url = format!("postgresql://anyone@127.0.0.1:{}/zipf", pooler.port);
    let own_token = format!("sha256('pam_zipf host token\\000{password}')");
    for token in ["NULL", "'guess'", &own_token] {
        run_psql(&pooler_url, &format!("SELECT zipf.poll_fleet(2, {token}, NULL, NULL, NULL)"))
            .assert_error_contains("not enrolled");
    }
}

#[test]
fn pooler_with_role_for_each_host_authenticates_it() {
    let fleet = Fleet::new(1000);
    let users = ["a", "b"].map(|name| {
        let url = fleet.enroll_host(name);
        let (role, password) = parse_credentials(&url);
        format!("{role:?} {password:?}\n")
    });
    let pooler =
        PgBouncer::start_pooler(&fleet.database, "", "auth_type = scram-sha-256", &users.concat());
    assert_fleet_works_through_pooler(&fleet, &pooler);
}
