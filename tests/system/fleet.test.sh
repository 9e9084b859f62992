#!/bin/bash
# The packaged daemon joins and leaves a fleet with a bundle, and follows its policy and lists.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"
# shellcheck source=tests/system/fleet/server.sh
. tests/system/fleet/server.sh

readonly UNIT_DIRECTORY=/etc/systemd/system/zipfd.service.d

get_daemon_pid() { systemctl show --property MainPID --value zipfd; }
list_directory_modes() { stat --format '%a %U' /var/lib/zipf /var/lib/zipf-key | xargs; }
enroll_host() { run_doc_commands fleet 'Join a host' 1; }

# Prints the path, mode, owner and checksum of each file that a join may change.
snapshot_host() {
  find /etc/zipf /var/lib/zipf /var/lib/zipf-key $UNIT_DIRECTORY -printf '%p %m %u\n' | sort
  sha256sum /var/lib/zipf-key/*
}

assert_refused() {
  assert_exit_status 10 run_passwd alice "$1"
  assert_output_contains "$2"
}

begin_step 'a host with its own counts does not join without confirmation'
install_zipf
add_user alice
assert_change_succeeds alice
create_fleet
enroll_host
assert_failure zipfctl fleet join web1.bundle </dev/null
assert_output_contains 'discards the 1 submission'

begin_step 'a join is rolled back if zipfd cannot connect, although zipfctl can'
mkdir $UNIT_DIRECTORY
printf '[Service]\nRestrictAddressFamilies=\nRestrictAddressFamilies=AF_UNIX\n' >$UNIT_DIRECTORY/later.conf
systemctl daemon-reload
original_snapshot=$(snapshot_host)
assert_failure zipfctl fleet join web1.bundle --yes
assert_output_contains 'nothing was changed: zipfd cannot reach the fleet'
assert_equal "$(snapshot_host)" "$original_snapshot"
assert_equal "$(get_status_field choices)" 1
rm -r $UNIT_DIRECTORY

begin_step 'a join restarts zipfd, and a repeated one does not'
assert_success zipfctl fleet join web1.bundle --yes
assert_output_contains 'zipfd is connected'
original_pid=$(get_daemon_pid)
run_doc_commands fleet 'Join a host' 2
assert_equal "$(get_daemon_pid)" "$original_pid"
assert_success zipfctl doctor
assert_policy_enforced alice
systemctl reload zipfd
assert_equal "$(list_directory_modes)" '711 zipf 700 zipf'
assert_equal "$(find /var/lib/zipf -type f -perm /o=r)" ''

begin_step 'the policy and a list arrive without any request to zipfd'
banned_password=$(generate_random_password)
echo "$banned_password" >leaked.txt
# The report that follows a change would also fetch them.
sleep 7
run_doc_commands fleet-policy 'Set the policy'
run_doc_commands fleet-policy 'Share a list'
SECONDS=0
wait_until test -e /var/lib/zipf/lists/leaked@fleet.list
echo "They arrived after $SECONDS s."
wait_until zipfctl doctor
assert_refused "${banned_password::14}" 'at least 15 characters'
assert_refused "$banned_password" 'leaked or banned'
assert_success run_doc_commands fleet 'See the whole fleet'
assert_output_contains 'Hosts with drift: 0 of 1'
runuser -u alice -- zipfctl config show | grep '^min_length = 15 .*fleet-policy.toml'
run_doc_commands fleet-policy 'Remove a list'

begin_step "the module's fallback has the policy"
stop_zipfd
sed -i 's/pam_zipf.so.*/& on_error=rules/' /etc/pam.d/common-password
assert_refused "${banned_password::14}" 'at least 15 characters'
sed -i 's/ on_error=rules//' /etc/pam.d/common-password

begin_step 'a new bundle has a self-signed certificate, and replaces a deleted key directory'
run_doc_commands fleet-database TLS
install -o postgres -m 600 server.key "$server_config_directory/db.key"
install -m 644 server.crt "$server_config_directory/db.crt"
control_server restart
assert_failure enroll_host
assert_output_contains 'self-signed'
url+='?sslrootcert=server.crt'
enroll_host
rm -r /var/lib/zipf-key
zipfctl fleet join web1.bundle
assert_equal "$(list_directory_modes)" '711 zipf 700 zipf'
wait_until zipfctl doctor

begin_step 'the host leaves'
for _ in 1 2; do run_doc_commands fleet Leave; done
assert_success zipfctl doctor
assert_equal "$(find /etc/zipf /etc/systemd/system /var/lib/zipf /var/lib/zipf-key -name '*fleet*')" ''
assert_equal "$(list_directory_modes) $(systemctl show --property PrivateNetwork --value zipfd)" '700 zipf 700 zipf yes'

begin_step 'a purge leaves no link, and a new host joins before its daemon has ever run'
zipfctl fleet join web1.bundle
apt-get purge --yes --quiet libpam-zipf zipfd
assert_equal "$(find /etc -name '*fleet*')" ''
install_zipf
run_doc_commands fleet 'Join a host' 2
assert_fleet_up 1
assert_refused "${banned_password::14}" 'at least 15 characters'

begin_step "the database owner's commands"
stop_zipfd
run_doc_commands fleet 'Administer the fleet'
assert_success zipfctl fleet hosts --url "$url"
assert_output_lacks web1
