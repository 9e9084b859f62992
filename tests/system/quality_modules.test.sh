#!/bin/bash
# With pam_pwquality or pam_passwdqc, no refused password is stored and no module is skipped.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

# A palindrome in one character class: both quality modules refuse it, and pam_zipf does not.
readonly PALINDROME=qzvkxjwmrbbrmwjxkvzq

assert_both_modules_enforced() {
  local accepted_password
  assert_success zipfctl doctor
  assert_equal "$(zipfctl screen <<<$PALINDROME 2>/dev/null)" accept
  # A module that prompted again after the refusal would receive a password that the other refuses.
  assert_exit_status 10 run_passwd "$1" "$(generate_popular_password)" $PALINDROME
  assert_output_contains 'too popular'
  assert_password_unchanged "$1"
  assert_exit_status 10 run_passwd "$1" $PALINDROME
  assert_password_unchanged "$1"
  assert_exit_status 10 run_passwd "$1" $PALINDROME "$(generate_popular_password)"
  assert_output_contains 'too popular'
  assert_password_unchanged "$1"
  accepted_password=$(generate_accepted_password)
  assert_success run_passwd "$1" $PALINDROME "$accepted_password"
  assert_password_stored "$1" "$accepted_password"
}

install_packages cracklib-runtime wamerican
for module in pwquality passwdqc; do
  for order in before after; do
    begin_step "pam_$module, installed $order pam_zipf"
    [ $order = before ] || install_zipf
    install_packages libpam-$module
    [ $order = after ] || install_zipf
    add_user $module-$order
    assert_both_modules_enforced $module-$order
    apt-get purge --yes --quiet libpam-zipf libpam-$module
  done
done

begin_step 'all three modules together'
install_packages libpam-pwquality libpam-passwdqc
install_zipf
add_user alice
accepted_password=$(generate_accepted_password)
assert_exit_status 10 run_passwd alice "$accepted_password" "$(generate_popular_password)"
assert_output_contains 'too popular'
assert_password_unchanged alice
assert_success zipfctl doctor
apt-get purge --yes --quiet libpam-passwdqc

begin_step 'a manually unrolled stack gives three attempts'
printf 'password %s\n' \
  'requisite pam_pwquality.so retry=3' '[success=4 authtok_err=ignore default=die] pam_zipf.so use_authtok' \
  'requisite pam_pwquality.so retry=3' '[success=2 authtok_err=ignore default=die] pam_zipf.so use_authtok' \
  'requisite pam_pwquality.so retry=3' 'requisite pam_zipf.so use_authtok' \
  '[success=1 default=ignore] pam_unix.so obscure use_authtok yescrypt' \
  'requisite pam_deny.so' 'required pam_permit.so' >/etc/pam.d/common-password
add_user bob
assert_both_modules_enforced bob
popular_password=$(generate_popular_password)
accepted_password=$(generate_accepted_password)
assert_success run_passwd bob "$popular_password" $PALINDROME "$(generate_popular_password)" $PALINDROME "$accepted_password"
assert_password_stored bob "$accepted_password"
assert_exit_status 10 run_passwd bob "$popular_password" "$popular_password" "$popular_password" "$(generate_accepted_password)"
assert_equal "$(grep -c 'too popular' <<<"$output")" 3
assert_password_unchanged bob
stop_zipfd
assert_exit_status 10 run_passwd bob "$(generate_random_password)"
assert_equal "$(grep -c 'try again later' <<<"$output")" 1
systemctl start zipfd.socket

begin_step 'stacks that doctor reports as stack_bypass store a refused password'
add_user carol
assert_stack_bypassed() {
  printf 'password %s\n' "${@:2}" >/etc/pam.d/common-password
  assert_exit_status 2 zipfctl doctor --json
  assert_output_contains stack_bypass
  popular_password=$(generate_popular_password)
  assert_success run_passwd carol "$1" "$popular_password"
  assert_password_stored carol "$popular_password"
}
assert_stack_bypassed "$GUESSABLE_PASSWORD" 'optional pam_zipf.so' 'required pam_unix.so'
# With the old-password rule disabled, pam_unix refuses the current password, and prompts again.
echo 'min_old_distance = 0' >/etc/zipf/zipfd.toml.d/test.toml
systemctl restart zipfd
current_password=$(generate_accepted_password)
chpasswd -c SHA512 <<<"carol:$current_password"
assert_password_stored carol "$current_password"
assert_stack_bypassed "$current_password" 'requisite pam_zipf.so' 'required pam_unix.so'
# pam_passwdqc always prompts for a password of its own.
install_packages libpam-passwdqc
assert_stack_bypassed $PALINDROME 'requisite pam_zipf.so' 'requisite pam_passwdqc.so' 'required pam_unix.so use_authtok'
assert_stack_bypassed $PALINDROME 'requisite pam_pwquality.so retry=3' '[success=1 default=ok] pam_localuser.so' \
  'requisite pam_zipf.so use_authtok' 'required pam_unix.so use_authtok'
