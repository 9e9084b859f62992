#!/bin/bash
# Password changes through pam_krb5, with a KDC in the same container, are evaluated.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

cat >/etc/krb5.conf <<'END'
[libdefaults]
  default_realm = EXAMPLE.TEST
  dns_lookup_kdc = false
[realms]
  EXAMPLE.TEST = {
    kdc = 127.0.0.1
    admin_server = 127.0.0.1
  }
END
install_packages krb5-kdc krb5-admin-server libpam-krb5
install_zipf
kdb5_util create -s -P "$(generate_random_password)"
touch /etc/krb5kdc/kadm5.acl
systemctl reset-failed
systemctl restart krb5-kdc krb5-admin-server

useradd --create-home dora
current_passwords[dora]=$(generate_random_password)
kadmin.local addprinc -pw "${current_passwords[dora]}" dora
request_ticket() { kinit dora <<<"$1"; }
wait_until request_ticket "${current_passwords[dora]}"

begin_step 'refused passwords never reach the KDC'
popular_password=$(generate_popular_password)
assert_exit_status 10 run_passwd dora "$GUESSABLE_PASSWORD" "$popular_password"
assert_output_contains 'too easy to guess'
assert_output_contains 'too popular'
request_ticket "${current_passwords[dora]}"

begin_step 'an accepted password reaches the KDC, and is counted'
accepted_password=$(generate_accepted_password)
submission_count=$(get_status_field choices)
assert_success run_passwd dora "$popular_password" "$accepted_password"
request_ticket "$accepted_password"
assert_failure request_ticket "${current_passwords[dora]}"
assert_equal "$(get_status_field choices)" $((submission_count + 1))
assert_equal "$(getent shadow dora | cut -d: -f2)" '!'
current_passwords[dora]=$accepted_password

begin_step 'without defer_pwchange an expired password bypasses the stack, and doctor reports it'
printf 'KbdInteractiveAuthentication yes\nPasswordAuthentication no\n' >/etc/ssh/sshd_config.d/test.conf
systemctl restart ssh
kadmin.local modprinc +needchange dora
assert_success run_ssh_login dora "$popular_password"
request_ticket "$popular_password"
current_passwords[dora]=$popular_password
assert_exit_status 1 zipfctl doctor --json
assert_output_contains stack_krb5_bypass

begin_step 'with the documented fix, the change of an expired password is evaluated'
run_doc_commands stacks 'Expired Kerberos passwords'
assert_success zipfctl doctor
kadmin.local modprinc +needchange dora
assert_failure run_ssh_login dora "$GUESSABLE_PASSWORD"
assert_failure request_ticket "$GUESSABLE_PASSWORD"
accepted_password=$(generate_accepted_password)
assert_success run_ssh_login dora "$GUESSABLE_PASSWORD" "$(generate_popular_password)" "$accepted_password"
assert_output_contains 'too easy to guess'
assert_output_contains 'too popular'
assert_output_contains 'logged in'
request_ticket "$accepted_password"

begin_step 'local accounts are still evaluated'
add_user alice
assert_policy_enforced alice
