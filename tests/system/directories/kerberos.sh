#!/bin/bash
# MIT Kerberos: kpasswd, kadmin and kadmin.local.
. tests/system/directories/common.sh

change_password() { printf '%s\n' "$2" "$3" "$3" | kpasswd "$1"; }
verify_password() { kinit "$1" <<<"$2"; }

begin_step 'a realm, and the documented set-up'
cat >/etc/krb5.conf <<END
[libdefaults]
default_realm = EXAMPLE.ORG
dns_lookup_kdc = false
[realms]
EXAMPLE.ORG = {
  kdc = 127.0.0.1
  admin_server = 127.0.0.1
}
END
install_packages krb5-kdc krb5-admin-server krb5-user ./dist/zipfd_*.deb
kdb5_util create -s -P $ADMIN_PASSWORD
echo 'helpdesk/admin *' >/etc/krb5kdc/kadm5.acl
kadmin.local addpol -minlength 2 short
for principal in jokafor krb{1..3} helpdesk/admin; do
  kadmin.local addprinc -pw $INITIAL_PASSWORD "$principal"
done
systemctl restart krb5-kdc
assert_doctor_reports 0 'Install zipf-kerberos'
run_doc_commands kerberos Set-up
wait_until kadmin -p helpdesk/admin -w $INITIAL_PASSWORD listprincs

begin_step 'kpasswd shows the best stock message, and kadmin.local the reason'
assert_refused jokafor "$GUESSABLE_PASSWORD" 'easily guessed'
assert_refused jokafor 'J0kafor#4821' 'easily guessed'
assert_refused jokafor "$(generate_popular_password)" 'easily guessed'
assert_refused jokafor 'x7!kq' 'too short'
kadmin.local modprinc -policy short jokafor
assert_refused jokafor 'x7!kq' 'easily guessed'
assert_counted 1 assert_accepted jokafor "$(generate_accepted_password)"
assert_counted_once jokafor
assert_failure kadmin.local cpw -pw "$(generate_popular_password)" jokafor
assert_output_contains 'too popular'

begin_step "addprinc is evaluated but not counted, and a change of another's password is not evaluated"
assert_failure kadmin -p helpdesk/admin -w $INITIAL_PASSWORD addprinc -pw "$GUESSABLE_PASSWORD" new1
assert_output_contains dictionary
popular_password=$(generate_popular_password)
assert_counted 0 kadmin -p helpdesk/admin -w $INITIAL_PASSWORD addprinc -pw "$popular_password" new1
assert_counted 0 kadmin.local addprinc -randkey host/new
assert_counted 0 assert_failure kadmin -p krb1 -w $INITIAL_PASSWORD cpw -pw "$(generate_random_password)" jokafor

begin_step 'the attempt limit applies, except to an expired password'
exhaust_attempts krb1
assert_refused krb1 "$(generate_accepted_password)" 'quality failure'
for expiry_option in '-pwexpire 2020-01-01' +needchange; do
  # shellcheck disable=SC2086
  kadmin.local modprinc $expiry_option krb1
  assert_failure change_password krb1 "$(get_current_password krb1)" "$GUESSABLE_PASSWORD"
  assert_accepted krb1 "$(generate_random_password)"
done

begin_step 'a separate realm has its own accounts'
echo "separate_realms = ['example.org']" >/etc/zipf/zipfd.toml.d/91-realms.toml
systemctl restart zipfd
exhaust_attempts krb2
assert_counted 1 assert_accepted krb2 "$(generate_accepted_password)"
rm /etc/zipf/zipfd.toml.d/91-realms.toml

begin_step 'the daemon is down, and then hung'
assert_outage_tolerated krb3 'easily guessed'

begin_step 'doctor reports a missing file, and the package cannot be removed'
mv /usr/lib/zipf/libzipf_kerberos.so /tmp
assert_doctor_reports 2 'accepts every password'
mv /tmp/libzipf_kerberos.so /usr/lib/zipf
assert_removal_fails zipf-kerberos
