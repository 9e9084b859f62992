#!/bin/bash
# Users change their passwords with kpasswd.
. tests/system/front_ends/common.sh

change_password() {
  printf '%s\n' "$2" "$3" "$3" | kpasswd "$1" || true
  # The change succeeded if the KDC accepts the new password.
  kinit --password-file=STDIN "$1" <<<"$3" && kdestroy
}

# Replaces the documented restart, because the chroot has no service manager.
systemctl() {
  /usr/lib/heimdal-servers/kdc --addresses=127.0.0.1 &>/tmp/kdc.log &
  /usr/lib/heimdal-servers/kpasswdd --addresses=127.0.0.1 &>/tmp/kpasswdd.log &
  /usr/lib/heimdal-servers/kadmind &>/tmp/kadmind.log &
}
export -f systemctl

cat >/etc/krb5.conf <<END
[libdefaults]
default_realm = EXAMPLE.ORG
[realms]
EXAMPLE.ORG = {
  kdc = 127.0.0.1
  kpasswd_server = 127.0.0.1
  admin_server = 127.0.0.1
}
END
kadmin -l init --realm-max-ticket-life=1day --realm-max-renewable-life=1day EXAMPLE.ORG
for account in jokafor helpdesk/admin u{1..10}; do
  kadmin -l add --use-defaults --password=$INITIAL_PASSWORD "$account"
done
echo 'helpdesk/admin all' | tee /etc/heimdal-kdc/kadmind.acl >/var/lib/heimdal-kdc/kadmind.acl
run_doc_commands heimdal Set-up
for port in 88 464 749; do
  wait_until is_port_listening $port
done
start_zipfd

begin_step "a user's own change is evaluated"
assert_refused jokafor 'Summer2026!' 'too easy to guess'
assert_refused jokafor 'J0kafor#4821' 'your name'
assert_accepted jokafor "$(generate_accepted_password)"
assert_file_matches /tmp/zipfd.log heimdal
assert_becomes_popular 'too popular'

begin_step "an administrator's reset is not evaluated, as documented"
kadmin -l passwd --password=password u1
kinit --password-file=STDIN u1 <<<password
kadmin --principal=helpdesk/admin passwd --password=password u2 <<<$INITIAL_PASSWORD
kinit --password-file=STDIN u2 <<<password
kdestroy

begin_step 'the stateless rules apply while the daemon is down'
stop_zipfd
python3 -c '
import socket
syslog_socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
syslog_socket.bind("/dev/log")
while True: print(syslog_socket.recv(4096), flush=True)' >/tmp/syslog.log &
wait_until test -S /dev/log
assert_refused jokafor 'Winter2026!' 'too easy to guess'
assert_accepted jokafor 'gravel tulip owl kettle'
wait_until grep -q 'zipf-heimdal-check.*cannot connect to zipfd' /tmp/syslog.log
