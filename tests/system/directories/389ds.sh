#!/bin/bash
# 389 Directory Server.
. tests/system/directories/common.sh

ldap_url=ldapi://%2Frun%2Fslapd-example.socket
run_as_root() { "$1" -Q -Y EXTERNAL -H $ldap_url "${@:2}"; }

begin_step 'an instance, and the documented set-up'
install_packages 389-ds-base
cat >instance.inf <<END
[general]
full_machine_name = localhost
strict_host_checking = False
selinux = False
[slapd]
instance_name = example
port = 3389
root_password = $ADMIN_PASSWORD
self_sign_cert = False
[backend-userroot]
suffix = $SUFFIX
create_suffix_entry = True
END
dscreate from-file instance.inf
dsconf example config replace passwordStorageScheme=SSHA512 nsslapd-enable-upgrade-hash=off
for user in helpdesk ds{1..5}; do format_entry "$user" $INITIAL_PASSWORD; done | run_as_root ldapadd
run_as_root ldapmodify <<END
dn: $SUFFIX
add: aci
aci: (targetattr="userPassword")(version 3.0; acl "self"; allow (write) userdn="ldap:///self";)
aci: (targetattr="*")(version 3.0; acl "help desk"; allow (all) userdn="ldap:///$(format_dn helpdesk)";)
END
run_doc_commands 389ds Set-up

assert_ldap_changes_checked ds

begin_step 'an operation that the access rules deny is not counted'
assert_counted 0 assert_failure run_as ds2 ldappasswd -s "$(generate_random_password)" "$(format_dn ds1)"
assert_counted 0 assert_exit_status 50 replace_password ds2 ds1 "$(generate_random_password)"
assert_counted 0 assert_failure ldappasswd -x -H $ldap_url -s "$(generate_random_password)" "$(format_dn ds1)"

begin_step 'the old password is compared'
old_password=$(get_current_password ds1)
assert_refused ds1 "${old_password}1" 'similar to your current'
assert_exit_status 19 run_as ds1 ldapmodify <<END
dn: $(format_dn ds1)
delete: userPassword
userPassword: $old_password
-
add: userPassword
userPassword: ${old_password}1
END
assert_output_contains 'similar to your current'

begin_step 'every value is checked, as far as the server hashes it'
assert_exit_status 19 replace_password ds1 ds1 "$(generate_accepted_password)" "$GUESSABLE_PASSWORD"
assert_exit_status 19 run_as ds1 ldapmodify <<END
dn: $(format_dn ds1)
replace: userPassword
userPassword:: $(printf '%s\0%s' "$GUESSABLE_PASSWORD" "$(generate_random_password)" | base64)
END
assert_output_contains 'too easy to guess'

begin_step "the root DN's reset is only logged, unless enforce_for_root is set"
assert_counted 0 run_as_root ldappasswd -s "$GUESSABLE_PASSWORD" "$(format_dn ds2)"
assert_success verify_password ds2 "$GUESSABLE_PASSWORD"
wait_until is_logged 'guessable.*ds2.*389ds.*reset'
echo 'enforce_for_root = true' >/etc/zipf/zipfd.toml.d/91-root.toml
systemctl restart zipfd
assert_failure run_as_root ldappasswd -s 'Summer2026!' "$(format_dn ds2)"
assert_output_contains 'too easy to guess'
format_entry new3 '{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=' >entry.ldif
assert_counted 0 run_as_root ldapadd -f entry.ldif

begin_step 'the upgrade of a hash at a bind is not a change'
dsconf example config replace nsslapd-enable-upgrade-hash=on
assert_counted 0 assert_success verify_password new3 password
dsconf example config replace nsslapd-enable-upgrade-hash=off
rm /etc/zipf/zipfd.toml.d/91-root.toml
systemctl restart zipfd

begin_step 'the attempt limit applies to any spelling of the DN, except after a reset'
exhaust_attempts ds3
assert_refused ds3 "$(generate_accepted_password)" 'Too many new passwords'
assert_exit_status 19 replace_password ds3 DS3 "$(generate_accepted_password)"
assert_output_contains 'Too many new passwords'
dsconf example config replace passwordMustChange=on
current_passwords[ds3]=$(generate_accepted_password)
run_as helpdesk ldappasswd -s "${current_passwords[ds3]}" "$(format_dn ds3)"
assert_refused ds3 "$GUESSABLE_PASSWORD" 'too easy to guess'
assert_accepted ds3 "$(generate_random_password)"
dsconf example config replace passwordMustChange=off

begin_step 'a uid outside the RDN is the account only if its owner cannot write it'
named_dn=cn=named,$SUFFIX
format_entry named $INITIAL_PASSWORD | sed "1c dn: $named_dn" | run_as_root ldapadd
change_named_password() { ldappasswd -x -H $ldap_url -D "$named_dn" -w $INITIAL_PASSWORD -s "$(generate_accepted_password)"; }
exhaust_attempts named
assert_failure change_named_password
assert_output_contains 'Too many new passwords'
printf '%s\n' "dn: $named_dn" 'add: aci' \
  'aci: (targetattr="uid")(version 3.0; acl "uid"; allow (write) userdn="ldap:///self";)' | run_as_root ldapmodify
assert_success change_named_password
wait_until is_logged "$named_dn.*389ds.*voluntary"

begin_step 'concurrent changes each get their own verdict'
for user in parallel{1..20}; do format_entry "$user" $INITIAL_PASSWORD; done | run_as_root ldapadd >/dev/null
for index in {1..20}; do
  { ((index % 2)) && password=$GUESSABLE_PASSWORD; } || password=$(generate_accepted_password)
  echo "parallel$index $password"
done >passwords.txt
while read -r user password; do
  change_password "$user" $INITIAL_PASSWORD "$password" >"$user.log" 2>&1 &
done <passwords.txt
wait
assert_equal "$(grep -l 'too easy to guess' parallel*.log | sort -V | xargs)" "$(echo parallel{1..19..2}.log)"
assert_equal "$(cat parallel{2..20..2}.log)" ''

begin_step 'the daemon is down, and then hung'
assert_outage_tolerated ds4 'too easy to guess'

begin_step 'doctor reports the settings and a missing ACL, and the package cannot be removed'
assert_doctor_reports 0 'pre-hashed values from the root DN'
setfacl --remove-all /run/zipf/zipfd.sock
assert_doctor_reports 2 'the user dirsrv cannot use zipfd'
systemctl restart zipfd.socket
dsconf example config replace nsslapd-allow-hashed-passwords=on
assert_doctor_reports 1 'accepts pre-hashed values from users'
dsconf example config replace nsslapd-unhashed-pw-switch=off
assert_doctor_reports 2 'passes no password to the plug-in'
assert_removal_fails zipf-389ds
