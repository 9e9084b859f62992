#!/bin/bash
# The profile zipf-login checks only passwords that have authenticated, and never makes a login fail.
export ZIPF_TEST_TIMEOUT_SECONDS=1800
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"
# shellcheck source=tests/system/harness/logins.sh
. tests/system/harness/logins.sh

readonly INTERACTIVE_METHODS=(password keyboard-interactive login su)
readonly WRONG_PASSWORD=Password2023!

# add_pam_profile NAME PRIORITY LINE: enables a profile with LINE among the primary auth modules.
add_pam_profile() {
  printf '%s\n' "Name: $1" 'Default: no' "Priority: $2" 'Auth-Type: Primary' 'Auth:' $'\t'"$3" >"/usr/share/pam-configs/$1"
  pam-auth-update --enable "$1"
}

# run_pamtester CALLER USER: authenticates USER and runs the account phase, with the uid of CALLER.
run_pamtester() {
  setpriv --reuid "$1" --regid "$1" --init-groups pamtester other "$2" authenticate acct_mgmt \
    <<<"${current_passwords[$2]}" && echo logged in
}

run_su_without_terminal() {
  setsid --wait setpriv --reuid su-caller --regid su-caller --init-groups su "$1" <<<"${current_passwords[$1]}"
}

# assert_silent_logins USER: each method logs USER in with no warning.
assert_silent_logins() {
  local method
  for method in "${INTERACTIVE_METHODS[@]}" sudo publickey; do
    assert_silent_login run_login "$method" "$1"
  done
}

# assert_warning_only COMMAND...: this first login of an account is warned, with no deadline and no change.
assert_warning_only() {
  assert_login_outcome warned 1 "$@"
  assert_output_lacks 'must change'
  assert_output_lacks 'New password'
}

# Warnings repeat on each UTC date, so the test must not span midnight.
remaining_seconds=$((86400 - EPOCHSECONDS % 86400))
((remaining_seconds > 600)) || sleep $remaining_seconds

set_up_logins
original_pam_hashes=$(hash_pam_files)
install_zipf

begin_step 'logins are not checked by default'
add_login_user user-default
assert_failure grep pam_zipf /etc/pam.d/common-{auth,account}
assert_login_outcome silent 0 run_login password user-default
default_pam_hashes=$(hash_pam_files)
run_doc_commands logins Enable
minimize_daemon_latency

for method in "${INTERACTIVE_METHODS[@]}"; do
  begin_step "$method: a wrong password is not checked, and a weak one is counted once and warned once"
  add_login_user "user-$method"
  entered_password=$WRONG_PASSWORD assert_login_outcome denied 0 run_login "$method" "user-$method"
  assert_warning_only run_login "$method" "user-$method"
  assert_login_outcome silent 0 run_login "$method" "user-$method"

  begin_step "$method: a strong password is counted, with no warning"
  add_login_user "user-strong-$method" "$(generate_random_password)"
  assert_login_outcome silent 1 run_login "$method" "user-strong-$method"
done

begin_step 'on the next day, only the weak password is warned again, and neither is counted again'
assert_login_outcome warned 0 run_login login+1 user-login
assert_output_contains 'too easy to guess'
assert_login_outcome silent 0 run_login login+1 user-login
assert_login_outcome silent 0 run_login login+1 user-strong-login

begin_step 'sudo counts the password, and leaves the warning to the next login'
add_login_user user-sudo
assert_login_outcome silent 1 run_login sudo user-sudo
assert_login_outcome warned 0 run_login su user-sudo

begin_step 'an SSH key counts nothing, even after a wrong password'
add_login_user user-key
assert_login_outcome silent 0 run_login publickey user-key
for method in password keyboard-interactive; do
  entered_password=$WRONG_PASSWORD assert_login_outcome silent 0 run_login $method,publickey user-key
  assert_output_contains 'assword:'
done

begin_step 'an unprivileged screen locker is not checked, unlike the same program as root'
add_login_user user-locker
assert_login_outcome silent 0 run_pamtester user-locker user-locker
assert_login_outcome warned 1 run_pamtester root user-locker

begin_step 'an account that passwd has locked gets no message, and is not counted'
add_login_user user-locked
passwd --lock user-locked
for method in keyboard-interactive su; do
  assert_login_outcome denied 0 run_login $method user-locked
done
passwd --unlock user-locked
assert_login_outcome warned 1 run_login su user-locked

begin_step 'an account that pam_faillock has locked gets no message, and is not counted'
# With `required`, the correct password of a locked account still reaches pam_zipf's auth line.
add_pam_profile faillock-preauth 1024 'required pam_faillock.so preauth silent deny=1'
add_pam_profile faillock-authfail 0 '[default=die] pam_faillock.so authfail deny=1'
add_login_user user-faillock
entered_password=$WRONG_PASSWORD assert_login_outcome denied 0 run_login su user-faillock
for method in "${INTERACTIVE_METHODS[@]}"; do
  assert_login_outcome denied 0 run_login "$method" user-faillock
done
faillock --user user-faillock --reset
assert_login_outcome warned 1 run_login su user-faillock
pam-auth-update --remove faillock-preauth faillock-authfail

begin_step 'logins succeed without the module file, and a wrong password still fails'
add_login_user user-outage
run_without_module assert_silent_logins user-outage
entered_password=$WRONG_PASSWORD run_without_module assert_login_outcome denied 0 run_login su user-outage

begin_step 'logins succeed without the daemon'
stop_zipfd
assert_silent_logins user-outage
systemctl start zipfd.socket

begin_step 'logins succeed while the daemon hangs, and the warning is shown afterwards'
choice_count=$(get_status_field choices)
systemctl kill --signal STOP zipfd
assert_silent_logins user-outage
systemctl kill --signal CONT zipfd
has_counted_login() { [ "$(get_status_field choices)" -gt "$choice_count" ]; }
wait_until has_counted_login
assert_success run_login su user-outage
assert_output_contains "$WEAK_WARNING"
assert_equal "$(get_status_field choices)" $((choice_count + 1))

begin_step 'a restart of the daemon repeats neither the count nor the warning'
for _ in 1 2; do
  systemctl restart zipfd.service
  assert_login_outcome silent 0 run_login su user-su
  assert_login_outcome silent 0 run_login su user-strong-su
done

begin_step "by default, neither the daemon's journal nor its state names an account"
assert_success journalctl --unit zipfd --output cat
assert_output_contains zipfd
assert_output_lacks user-
assert_exit_status 1 grep --recursive --text --count 'user-\(su\|login\|password\)' /var/lib/zipf
assert_failure zipfctl weak-accounts
assert_output_contains list_weak_accounts

begin_step 'list_weak_accounts names the weak accounts, and no other'
apply_settings 'list_weak_accounts = true'
add_login_user user-listed
assert_login_outcome warned 1 run_login su user-listed
assert_login_outcome silent 0 run_login su user-strong-su
assert_success zipfctl weak-accounts
assert_output_contains user-listed
assert_output_lacks user-strong
wait_until journalctl --unit zipfd --grep 'weak login.*user-listed'

begin_step "a user's change is not counted again at login, and root's reset is counted at the next one"
add_login_user user-change "$(generate_random_password)"
assert_change_succeeds user-change
assert_login_outcome silent 0 run_login su user-change
current_passwords[user-change]=$(generate_accepted_password)
chpasswd <<<"user-change:${current_passwords[user-change]}"
assert_login_outcome silent 1 run_login su user-change

begin_step 'audit mode counts, with no warning'
apply_settings 'login_action = "audit"'
add_login_user user-audit
assert_login_outcome silent 1 run_login su user-audit
apply_settings 'enforce = false' 'login_action = "expire"' 'login_grace_days = 0'
add_login_user user-unenforced
assert_login_outcome silent 1 run_login su user-unenforced

apply_settings 'login_action = "expire"' 'login_grace_days = 0'
for method in login su keyboard-interactive; do
  begin_step "expire forces a change in $method"
  add_login_user "user-expire-$method"
  assert_forced_change $method "user-expire-$method"
  assert_login_outcome silent 0 run_login $method "user-expire-$method"
done

begin_step 'expire forces no change before the minimum age'
add_login_user user-minimum-age
chage --mindays 2 user-minimum-age
assert_warning_only run_login su user-minimum-age

begin_step 'expire forces no change without a terminal'
add_login_user user-no-terminal
assert_warning_only run_su_without_terminal user-no-terminal

begin_step "expire forces no change in sshd's password method, or in sudo"
add_login_user user-ssh-password
assert_warning_only run_login password user-ssh-password
assert_login_outcome silent 0 run_login sudo user-ssh-password

begin_step 'expire forces no change for an account without a local hash'
add_login_user user-directory
usermod --password '*' user-directory
# This script is the directory. pam_exec writes the password to its standard input.
# shellcheck disable=SC2016
printf '#!/bin/sh\n[ "$PAM_USER" = user-directory ] && /usr/bin/grep -qzFx %q\n' "$GUESSABLE_PASSWORD" >/usr/local/bin/verify-password
chmod 755 /usr/local/bin/verify-password
add_pam_profile directory 128 '[success=end default=ignore] pam_exec.so quiet expose_authtok /usr/local/bin/verify-password'
assert_warning_only run_login su user-directory
pam-auth-update --remove directory

begin_step 'the grace period is announced, survives a restart, and ends in a forced change'
apply_settings 'login_action = "expire"'
add_login_user user-grace
assert_login_outcome warned 1 run_login login user-grace
assert_output_contains 'Days until you must change it: 14.'
apply_settings 'login_action = "expire"'
assert_login_outcome warned 0 run_login login+13 user-grace
assert_output_contains 'Days until you must change it: 1.'
new_password=$(generate_accepted_password)
assert_login_outcome warned 1 run_login login+14 user-grace "$new_password"
assert_password_stored user-grace "$new_password"

begin_step 'an upgrade retains the profile, whether it is enabled or disabled'
apply_settings 'login_action = "warn"'
enabled_pam_hashes=$(hash_pam_files)
upgrade_packages 900
assert_equal "$(hash_pam_files)" "$enabled_pam_hashes"
run_doc_commands logins Disable
upgrade_packages 901
assert_equal "$(hash_pam_files)" "$default_pam_hashes"
assert_login_outcome silent 0 run_login su user-default

begin_step 'the recovery procedure removes every line'
pam-auth-update --enable zipf-login
run_doc_commands recovery 'Remove pam_zipf from the stack'
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
pam-auth-update --enable zipf zipf-precheck zipf-login

begin_step 'removal fails while a manually edited common-auth references the module'
cp /etc/pam.d/common-auth /tmp/managed
grep -v '^#' /tmp/managed >/etc/pam.d/common-auth
assert_failure apt-get remove --yes libpam-zipf
assert_output_contains '/etc/pam.d/common-auth still references pam_zipf.so'
assert_login_outcome warned 1 run_login su user-default
cp /tmp/managed /etc/pam.d/common-auth

begin_step 'removal restores the PAM files'
apt-get remove --yes --quiet libpam-zipf
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
assert_silent_login run_login su user-key
