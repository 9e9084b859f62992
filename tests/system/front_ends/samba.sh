#!/bin/bash
# Users change their passwords with smbpasswd, and an administrator resets one.
. tests/system/front_ends/common.sh

# Samba's messages for a password that the check script refused.
readonly REFUSAL_PATTERN='complexity\|restriction\|rejected'

change_password() { printf '%s\n' "$2" "$3" "$3" | smbpasswd -s -r 127.0.0.1 -U "$1"; }

# Replaces the documented restart, because the chroot has no service manager.
systemctl() {
  samba --foreground --no-process-group --debug-stdout &>/tmp/samba.log &
}
export -f systemctl

rm /etc/samba/smb.conf
mkdir -p /run/samba
# A tmpfs cannot store NT ACLs, so xattr_tdb stores them in a database.
samba-tool domain provision --realm=EXAMPLE.ORG --domain=EXAMPLE --dns-backend=NONE --host-ip=127.0.0.1 \
  --option='vfs objects = dfs_samba4 acl_xattr xattr_tdb' --option='interfaces = 127.0.0.1' \
  --option='bind interfaces only = yes' &>/tmp/provision.log
samba-tool domain passwordsettings set --min-pwd-age=0 --complexity=off
samba-tool user create jo $INITIAL_PASSWORD --given-name=Ngozi --surname=Okafor
for account in mallory u{1..10}; do
  samba-tool user create "$account" $INITIAL_PASSWORD
done
run_doc_commands samba Set-up
wait_until is_port_listening 445
wait_until is_port_listening 135
start_zipfd

begin_step "a user's own change is evaluated"
assert_refused jo 'Summer2026!' "$REFUSAL_PATTERN"
assert_file_matches /tmp/zipfd.log 'samba.*guessable\|guessable.*samba'
assert_refused jo 'Ok@for#4821' "$REFUSAL_PATTERN"
assert_file_matches /tmp/zipfd.log site_word
# Samba's built-in rule would refuse a password with one character class.
assert_accepted jo "$(generate_accepted_password generate_lowercase_password)"
assert_becomes_popular "$REFUSAL_PATTERN"

begin_step "an administrator's reset is evaluated, except for a computer account"
assert_failure samba-tool user setpassword jo --newpassword='Welcome@123'
assert_output_contains complexity
samba-tool computer create pc1
samba-tool user setpassword 'pc1$' --newpassword=password1

begin_step "SamrValidatePassword calls with another account's name do not rate-limit that account"
# 25 calls exceed the default attempts_per_day of 20.
for _ in {1..25}; do generate_random_password; done |
  python3 tests/system/front_ends/validate_passwords.py mallory $INITIAL_PASSWORD jo
has_logged_validations() { [ "$(grep -cw jo /tmp/zipfd.log)" -ge 29 ]; }
wait_until has_logged_validations
assert_accepted jo "$(generate_accepted_password)"
current_passwords[jo]=$(generate_accepted_password)
samba-tool user setpassword jo --newpassword="${current_passwords[jo]}"
assert_success zipfctl check --user jo <<<"$(generate_accepted_password)"
assert_failure grep rate_limited /tmp/zipfd.log

begin_step 'an account that is rate-limited in PAM can still change its password in Samba'
for _ in {1..25}; do echo "jo:$(generate_random_password)"; done >/tmp/batch
assert_success zipfctl check --batch </tmp/batch
assert_output_contains rate_limited
assert_accepted jo "$(generate_accepted_password)"

begin_step 'the stateless rules apply while the daemon is down'
stop_zipfd
assert_refused jo 'Winter2026!' "$REFUSAL_PATTERN"
assert_accepted jo 'gravel tulip owl kettle'
assert_file_matches /var/log/samba/zipf.log 'cannot connect to zipfd'
