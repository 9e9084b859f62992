#!/bin/bash
# An invalid configuration fails the reload, does not weaken the stateless rules, and needs only to be corrected.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

readonly DROP_IN=/etc/zipf/zipfd.toml.d/50-site.toml
# Accepted by default, but shorter than this test's min_length.
readonly SHORT_PASSWORD='x7#kq-Vw2zR9'

count_failed_starts() { journalctl --unit zipfd --output cat | grep -c 'status=78'; }

install_zipf
add_user alice
zipfctl status

begin_step 'a reload activates a drop-in file'
printf '%s\n' 'min_length = 15' 'enforce_for_root = true' 'help_text = "Call extension 4357."' >$DROP_IN
systemctl reload zipfd
is_drop_in_active() { [[ $(zipfctl check --admin --user nobody <<<tiny) == *'at least 15'* ]]; }
wait_until is_drop_in_active
assert_exit_status 10 run_passwd alice "$SHORT_PASSWORD"
assert_output_contains 'at least 15'
assert_output_contains 'Call extension 4357.'
assert_success zipfctl config show
assert_output_contains 50-site.toml

begin_step 'a reload fails on an invalid file, and the daemon keeps running'
daemon_pid=$(systemctl show --value -p MainPID zipfd)
echo 'min_lenght = 16' >>$DROP_IN
assert_failure systemctl reload zipfd
assert_equal "$(systemctl show --value -p MainPID zipfd)" "$daemon_pid"
assert_change_succeeds alice

begin_step 'while the daemon cannot start, the valid settings still apply'
assert_failure systemctl restart zipfd
assert_failure run_expired_login alice 123456 "$SHORT_PASSWORD"
assert_output_contains 'at least 15'
assert_password_unchanged alice
add_user bob
assert_failure chpasswd <<<'bob:a'
assert_failure chpasswd <<<"bob:$SHORT_PASSWORD"
assert_password_unchanged bob
password=$(generate_random_password)
assert_success run_expired_login alice "$password"
assert_password_stored alice "$password"

begin_step 'each request causes at most one start, and the socket stays open'
initial_start_count=$(count_failed_starts)
# 30 requests exceed systemd's default limits of 5 starts and 20 socket triggers.
for _ in {1..30}; do
  assert_success chpasswd <<<"bob:$(generate_random_password)"
done
# A restart loop would add starts during this interval.
sleep 3
start_count=$(($(count_failed_starts) - initial_start_count))
((start_count >= 6 && start_count <= 30)) || fail_test "$start_count starts for 30 requests"
systemctl is-active zipfd.socket

begin_step 'correcting the file restores service'
sed -i /min_lenght/d $DROP_IN
assert_change_succeeds alice
assert_success zipfctl doctor
