#!/bin/bash
# Two OpenLDAP providers replicate to each other. Each has its own zipfd, and those form a fleet.
. tests/system/directories/common.sh

get_url() { echo "ldap://127.0.0.1:389$1"; }
run_zipfctl() { zipfctl --config "/srv/host$1/zipfd.toml" "${@:2}"; }
is_replicated() { ldap_url=$(get_url "$1") verify_password "$2" "$3"; }

begin_step 'a database, and two hosts'
install_packages postgresql
wait_until runuser -u postgres -- psql --command "create role zipf_owner login createrole password '$ADMIN_PASSWORD'"
runuser -u postgres -- createdb --owner zipf_owner zipf
export PGPASSWORD=$ADMIN_PASSWORD
database_url='postgresql://zipf_owner@127.0.0.1/zipf?sslmode=disable'
zipfctl fleet init --url "$database_url"

slapd_version=$(slapd -VV 2>&1)
for host in 1 2; do
  directory=/srv/host$host
  install -d -m 700 $directory/{state,key,mdb}
  cp /var/lib/zipf-key/site.key $directory/key
  cat >$directory/zipfd.toml <<END
socket = "zipfd.sock"
state_dir = "state"
key_file = "key/site.key"
fleet_url = "$(zipfctl fleet enroll host$host --url "$database_url" --password-file $directory/key/fleet.password)"
fleet_password_file = "key/fleet.password"
END
  cat >$directory/slapd.conf <<END
$(printf 'include /etc/ldap/schema/%s.schema\n' core cosine inetorgperson)
modulepath /usr/lib/ldap
$(printf 'moduleload %s\n' back_mdb ppolicy syncprov)
serverID $host
database mdb
directory $directory/mdb
suffix $SUFFIX
rootdn cn=admin,$SUFFIX
rootpw $ADMIN_PASSWORD
access to attrs=userPassword by self write by * auth
access to * by * read
syncrepl rid=1 provider=$(get_url $((3 - host))) searchbase=$SUFFIX type=refreshAndPersist retry="1 +"
  bindmethod=simple binddn=cn=admin,$SUFFIX credentials=$ADMIN_PASSWORD
multiprovider on
overlay syncprov
overlay ppolicy
ppolicy_default cn=zipf,$SUFFIX
END
  [[ $slapd_version == *'slapd 2.5'* ]] ||
    echo 'ppolicy_check_module /usr/lib/zipf/libzipf_openldap.so' >>$directory/slapd.conf
  systemd-run --unit replica-zipfd$host zipfd --config $directory/zipfd.toml
  wait_until run_zipfctl $host status
done
# The entries of the packaged server include the documented policy.
{ slapcat && for user in replica{1..10}; do format_entry "$user" $INITIAL_PASSWORD; done; } |
  slapadd -w -S 1 -f /srv/host1/slapd.conf
for host in 1 2; do
  systemd-run --unit replica-slapd$host --setenv ZIPF_CONFIG=/srv/host$host/zipfd.toml \
    slapd -d none -f /srv/host$host/slapd.conf -h "$(get_url $host)"
done
wait_until is_replicated 2 replica10 $INITIAL_PASSWORD

begin_step 'doctor reads a slapd.conf'
mv /etc/ldap/slapd.d /etc/ldap/slapd.d.saved
grep -v ^ppolicy_default /srv/host1/slapd.conf >/etc/ldap/slapd.conf
assert_doctor_reports 1 "$SUFFIX has no default password policy"
rm /etc/ldap/slapd.conf
mv /etc/ldap/slapd.d.saved /etc/ldap/slapd.d

begin_step 'a replicated change is counted only where it arrives'
password=$(generate_random_password)
for _ in {1..20}; do
  run_zipfctl 1 check --admin --user nobody <<<"$password" && break
  password=$(generate_random_password)
done
ldap_url=$(get_url 1)
assert_accepted replica1 "$password"
wait_until is_replicated 2 replica1 "$password"
assert_success journalctl --unit replica-zipfd2
assert_output_lacks replica1

begin_step 'a password that is popular on one provider is refused on the other'
for user in replica{2..9}; do
  assert_exit_status '*' change_password "$user" $INITIAL_PASSWORD "$password"
done
ldap_url=$(get_url 2)
assert_refused replica10 "$password" 'too popular'
assert_success run_zipfctl 2 status --prometheus
assert_output_contains 'zipf_fleet_up 1'
systemctl stop 'replica-*' 'postgresql*'
