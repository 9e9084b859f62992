#!/bin/bash
# The documented removal leaves working servers, and no trace of the plug-ins.
. tests/system/directories/common.sh

begin_step 'the documented removal'
run_doc_commands kerberos Remove
[[ $(slapd -VV 2>&1) == *'slapd 2.5'* ]] || run_doc_commands openldap Remove 1
run_doc_commands openldap Remove 2
run_doc_commands 389ds Remove
systemctl restart slapd
kadmin.local cpw -pw "$GUESSABLE_PASSWORD" jokafor
ldap_url=ldapi:///
assert_accepted helpdesk "$GUESSABLE_PASSWORD"
ldap_url=ldapi://%2Frun%2Fslapd-example.socket
assert_accepted ds5 "$GUESSABLE_PASSWORD"
assert_equal "$(getent group zipf | cut -d : -f 4)" ''
assert_equal "$(find /etc/zipf /etc/systemd -name '*389ds*')" ''
assert_success getfacl /run/zipf/zipfd.sock
assert_output_lacks dirsrv

begin_step "purging leaves none of a fleet's files"
mkdir -p /etc/systemd/system/zipfd.service.d
ln -s /usr/share/zipf/fleet.conf /etc/systemd/system/zipfd.service.d/
touch /etc/zipf/zipfd.toml.d/50-fleet.toml
apt-get purge --yes --quiet zipfd
assert_equal "$(find /etc -name '*fleet*')" ''
