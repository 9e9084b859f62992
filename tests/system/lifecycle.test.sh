#!/bin/bash
# Audit, enforce, upgrade, remove and purge: passwd works at every step.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

add_user alice
original_pam_hashes=$(hash_pam_files)

begin_step 'audit mode refuses nothing, and counts would-be refusals'
run_doc_commands rollout Audit
assert_success run_passwd alice "$GUESSABLE_PASSWORD"
assert_output_lacks 'guess'
assert_password_stored alice "$GUESSABLE_PASSWORD"
chpasswd <<<'alice:tiny'
assert_password_stored alice tiny
assert_success zipfctl status
assert_output_contains 'would refuse'
run_doc_commands rollout Prometheus
metrics_file=/var/lib/prometheus/node-exporter/zipf.prom
grep -Fx 'zipf_would_refuse_total{kind="change",reason="guessable"} 1' $metrics_file
grep -Fx 'zipf_would_refuse_total{kind="reset",reason="too_short"} 1' $metrics_file

begin_step 'audit mode allows changes while the daemon is down, with and without pam_pwquality'
stop_zipfd
run_doc_commands rollout Prometheus
grep -Fx 'zipf_up 0' $metrics_file
rm $metrics_file
install_packages libpam-pwquality cracklib-runtime wamerican
assert_change_succeeds alice
apt-get purge --yes --quiet libpam-pwquality
assert_change_succeeds alice
systemctl start zipfd.socket

begin_step 'an upgrade leaves the PAM files unchanged'
audit_pam_hashes=$(hash_pam_files)
upgrade_packages 900
assert_equal "$(hash_pam_files)" "$audit_pam_hashes"
assert_success zipfctl doctor

begin_step 'the enforcing profile refuses passwords'
run_doc_commands rollout Enforce
assert_policy_enforced alice

begin_step 'an upgrade keeps the state, the key and the configuration, and restarts the daemon'
echo 'min_length = 12' >>/etc/zipf/zipfd.toml
popular_password=$(generate_popular_password)
snapshot_state() {
  get_status_field choices && hash_pam_files && sha256sum /var/lib/zipf-key/site.key /etc/zipf/zipfd.toml
}
expected_snapshot=$(snapshot_state)
daemon_pid=$(systemctl show --value -p MainPID zipfd)
upgrade_packages 901
assert_equal "$(snapshot_state)" "$expected_snapshot"
test "$(systemctl show --value -p MainPID zipfd)" != "$daemon_pid"
assert_exit_status 10 run_passwd alice "$popular_password" 'x7#kq-Vw2z'
assert_output_contains 'too popular'
assert_output_contains 'at least 12'
assert_change_succeeds alice

begin_step 'removal fails while a custom PAM file references the module'
cp /etc/pam.d/common-password /etc/pam.d/webmail
assert_failure apt-get remove --yes libpam-zipf zipfd
assert_output_contains '/etc/pam.d/webmail still references pam_zipf.so'
assert_policy_enforced alice
rm /etc/pam.d/webmail

begin_step 'removal fails while a manually edited common-password references the module'
cp /etc/pam.d/common-password /tmp/managed
grep -v '^#' /tmp/managed >/etc/pam.d/common-password
assert_failure apt-get remove --yes libpam-zipf zipfd
assert_output_contains '/etc/pam.d/common-password still references pam_zipf.so'
assert_policy_enforced alice
cp /tmp/managed /etc/pam.d/common-password

begin_step 'removal restores the PAM files, and retains the state for a reinstallation'
assert_success apt-get remove --yes libpam-zipf zipfd
assert_output_contains 'no password quality module'
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
assert_failure pgrep zipfd
assert_success run_passwd alice "$GUESSABLE_PASSWORD"
assert_password_stored alice "$GUESSABLE_PASSWORD"
install_zipf
assert_exit_status 10 run_passwd alice "$popular_password"
assert_output_contains 'too popular'

begin_step 'a purge removes all files'
run_doc_commands install 'Upgrade and remove'
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
assert_equal "$(find /etc /run/zipf* /usr /var/lib -name '*zipf*' 2>/dev/null)" ''
assert_change_succeeds alice

begin_step 'installation leaves a manually edited stack unchanged, and prints a warning'
echo 'password required pam_unix.so' >/etc/pam.d/common-password
assert_success install_zipf
assert_output_contains 'not in the password stack yet'
assert_exit_status 2 zipfctl doctor
assert_output_contains 'requisite pam_zipf.so retry=3'
assert_change_succeeds alice
