#!/bin/bash
# OpenLDAP, as Debian configures it.
. tests/system/directories/common.sh

ldap_url=ldapi:///
run_as_root() { "$1" -x -H $ldap_url -D cn=admin,$SUFFIX -w $ADMIN_PASSWORD "${@:2}"; }

begin_step 'a directory, and the documented set-up'
printf 'slapd %s\n' 'slapd/domain string example.org' "slapd/password"{1,2}" password $ADMIN_PASSWORD" |
  debconf-set-selections
install_packages slapd ldap-utils
(umask 077 && printf %s $ADMIN_PASSWORD >admin.password)
for user in helpdesk ldap{1..3}; do format_entry "$user" $INITIAL_PASSWORD; done | run_as_root ldapadd
ldapmodify -Q -Y EXTERNAL -H $ldap_url <<END
dn: olcDatabase={1}mdb,cn=config
add: olcAccess
olcAccess: {0}to * by dn.exact=$(format_dn helpdesk) write by * break
END
run_doc_commands openldap Set-up
assert_doctor_reports 1 'OpenLDAP stores passwords that pam_zipf does not check'
run_doc_commands openldap "OpenLDAP $(slapd -VV 2>&1 | grep -oP 'slapd \K2\.\d')"

assert_ldap_changes_checked ldap

begin_step 'the root DN bypasses the plug-in, as doctor says'
assert_counted 0 run_as_root ldappasswd -s "$GUESSABLE_PASSWORD" "$(format_dn ldap2)"
assert_doctor_reports 0 "the root DN (cn=admin,$SUFFIX)"

begin_step 'the daemon is down, and then hung'
assert_outage_tolerated ldap3 'too easy to guess'

begin_step 'doctor reports a missing group and a missing file, and the package cannot be removed'
gpasswd --delete openldap zipf
assert_doctor_reports 2 'usermod -aG zipf openldap'
systemctl restart slapd
usermod -aG zipf openldap
assert_doctor_reports 2 'restart slapd, which started before'
systemctl restart slapd
mv /usr/lib/zipf/libzipf_openldap.so /tmp
assert_doctor_reports 2 libzipf_openldap.so
mv /tmp/libzipf_openldap.so /usr/lib/zipf
assert_removal_fails zipf-openldap
