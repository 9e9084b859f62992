#!/bin/bash
# No outage locks anyone out, and each procedure in docs/recovery.md works.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

assert_no_lockout() {
  local password
  assert_exit_status 10 run_passwd alice "$(generate_random_password)"
  assert_output_contains 'try again later'
  assert_password_unchanged alice
  password=$(generate_random_password)
  assert_success run_expired_login alice "$GUESSABLE_PASSWORD" "$password"
  assert_output_contains 'too easy to guess'
  assert_output_contains 'could not be checked against leaked and popular passwords'
  assert_password_stored alice "$password"
  assert_success run_ssh_login alice
  assert_output_contains 'logged in'
  password=$(generate_random_password)
  assert_success chpasswd <<<"root:$password"
  assert_password_stored root "$password"
  assert_exit_status 2 zipfctl doctor
}

assert_counts_retained() {
  assert_exit_status 1 zipfctl check --admin --user nobody <<<"$popular_password"
  assert_output_contains 'too popular'
}

install_zipf
add_user alice

begin_step 'a list can be added before the daemon has ever run'
zipfctl list add leaks - <<<'a leaked passphrase of ours'
assert_exit_status 10 run_passwd alice 'a leaked passphrase of ours'
assert_output_contains 'leaked or banned'
popular_password=$(generate_popular_password)
run_doc_commands recovery 'Back up'
assert_failure grep -aF "$(cat /var/lib/zipf-key/site.key)" /var/backups/zipf.tar

begin_step 'a rate-limited account can change its password after an attempts reset'
for _ in {1..20}; do echo "alice:$(generate_random_password)"; done | zipfctl check --batch
assert_exit_status 10 run_passwd alice "$(generate_accepted_password)"
assert_output_contains 'Try again tomorrow'
run_doc_commands recovery '"Try again tomorrow"'
assert_change_succeeds alice

begin_step 'the daemon is stopped'
stop_zipfd
assert_no_lockout
assert_output_contains 'systemctl start zipfd.socket'
run_doc_commands recovery 'Restart the daemon'

begin_step 'the daemon is killed, and the next request starts it'
systemctl kill --signal KILL zipfd
wait_until zipfctl status
assert_counts_retained

begin_step 'the daemon hangs'
systemctl kill --signal STOP zipfd
assert_no_lockout
systemctl kill --signal CONT zipfd

begin_step 'a list is corrupt'
truncate --size 100 /var/lib/zipf/lists/leaks.list
systemctl restart zipfd
assert_no_lockout
assert_output_contains leaks

begin_step 'the state is corrupt, and restoring a backup recovers it and the list'
systemctl stop zipfd.service
shred /var/lib/zipf/state.db
assert_no_lockout
assert_equal "$(systemctl show --value -p ExecMainStatus zipfd)" 78
run_doc_commands recovery Restore
assert_counts_retained
assert_success zipfctl doctor
assert_policy_enforced alice

begin_step 'the configuration is invalid'
echo 'no_such_setting = 1' >>/etc/zipf/zipfd.toml
systemctl stop zipfd.service
assert_no_lockout
assert_output_contains no_such_setting
sed -i /no_such_setting/d /etc/zipf/zipfd.toml
assert_change_succeeds alice

begin_step 'one rotation retains the counts, and a second discards them only with --yes'
run_doc_commands recovery 'Discard old counts'
assert_counts_retained
assert_failure run_doc_commands recovery 'Discard old counts'
assert_output_contains --yes
assert_counts_retained
zipfctl rotate --yes
assert_equal "$(get_status_field choices)" 0

begin_step 'the key is lost'
systemctl stop zipfd.service
mv /var/lib/zipf-key/site.key /tmp/old.key
assert_no_lockout
run_doc_commands recovery 'A lost or stolen key, or a cloned image'
assert_policy_enforced alice
assert_exit_status 1 cmp /tmp/old.key /var/lib/zipf-key/site.key

begin_step 'a new host restores the old key and a backup'
apt-get purge --yes --quiet libpam-zipf zipfd
install_zipf
cp /tmp/old.key site.key
run_doc_commands recovery 'Install the key'
run_doc_commands recovery Restore
assert_counts_retained
assert_success zipfctl doctor

begin_step 'a key that root owns is reported with its fix'
stop_zipfd
chown root /var/lib/zipf-key/site.key
assert_success zipfctl restore --yes /var/backups/zipf.tar
assert_output_contains "chown $(id -u zipf) '/var/lib/zipf-key/site.key'"
assert_exit_status 2 zipfctl doctor
assert_output_contains "chown $(id -u zipf) '/var/lib/zipf-key/site.key'"
chown zipf /var/lib/zipf-key/site.key
run_doc_commands recovery 'Restart the daemon'

begin_step 'systemd takes over a key directory that root created'
stop_zipfd
rm -r /var/lib/zipf-key
install -D -m 600 /tmp/old.key /var/lib/zipf-key/site.key
run_doc_commands recovery Restore
assert_counts_retained
assert_success zipfctl doctor

begin_step 'a lock-out caused by on_error=deny is recoverable without PAM'
sed -i 's/pam_zipf.so/& on_error=deny/' /etc/pam.d/common-password
assert_exit_status 1 zipfctl doctor
stop_zipfd
assert_failure chpasswd <<<"root:$(generate_random_password)"
run_doc_commands recovery 'Without a root login'
assert_password_stored root 'a temporary password'
run_doc_commands recovery 'Remove pam_zipf from the stack'
assert_change_succeeds alice
