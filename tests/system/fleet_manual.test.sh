#!/bin/bash
# The packaged daemon joins a fleet by the documented manual steps, over TLS to a real PostgreSQL.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"
# shellcheck source=tests/system/fleet/server.sh
. tests/system/fleet/server.sh

readonly HEADING='Join without a bundle'

begin_step 'the first host joins'
install_zipf
add_user alice
create_fleet
run_doc_commands fleet-database "$HEADING" 1
run_doc_commands fleet-database "$HEADING" 1
run_doc_commands fleet-database "$HEADING" 3
assert_fleet_up 1
assert_policy_enforced alice
popular_password=$(generate_popular_password)
systemd-analyze security --threshold 15 zipfd.service | tail -n 1

begin_step 'a second host has its own key and counts'
cp /var/lib/zipf-key/site.key .
apt-get purge --yes --quiet libpam-zipf zipfd
install_zipf
assert_change_succeeds alice
# Under the file names in the documentation.
zipfctl fleet enroll web2 --url "$url" --password-file web1.password >web1.url

begin_step 'the documented commands delete no secret if a step fails'
sha256sum site.key web1.password /var/lib/zipf-key/site.key >/tmp/secrets.sha256
mv site.key site.key.absent
assert_exit_status '*' paste_doc_commands fleet-database "$HEADING" 2
mv site.key.absent site.key
ln -s /bin/false /usr/local/bin/install
assert_exit_status '*' paste_doc_commands fleet-database "$HEADING" 3
sha256sum --check /tmp/secrets.sha256
assert_exit_status '*' paste_doc_commands fleet-database "$HEADING" 2
test -s site.key
rm /usr/local/bin/install

begin_step 'the second host refuses a password that is popular on the first'
run_doc_commands fleet-database "$HEADING" 2
run_doc_commands fleet-database "$HEADING" 3
assert_exit_status 10 run_passwd alice "$popular_password"
assert_output_contains 'too popular'

begin_step "the fleet's policy applies once the host has the public key"
run_doc_commands fleet-policy 'Set the policy'
has_status_text() { [[ $(zipfctl status) == *"$1"* ]]; }
wait_until has_status_text 'fleet_public_key is not set'
zipfctl fleet policy show --url "$url" | grep -o 'fleet_public_key = "[0-9a-f]*"' >>/etc/zipf/zipfd.toml
systemctl restart zipfd
wait_until grep -Fx 'min_length = 15' /var/lib/zipf/fleet-policy.toml
run_doc_commands fleet-database 'Upgrade the schema'

begin_step "the database's password as a credential"
mv /var/lib/zipf-key/fleet.password /root
sed -i /^fleet_password_file/d /etc/zipf/zipfd.toml
printf '[Service]\nLoadCredential=fleet.password:/root/fleet.password\n' \
  >/etc/systemd/system/zipfd.service.d/password.conf
systemctl daemon-reload
systemctl restart zipfd
assert_success zipfctl doctor
assert_fleet_up 1

begin_step 'a database outage falls back to the local sketch, and the backlog is delivered afterwards'
systemctl stop 'postgresql*'
assert_change_succeeds alice
assert_exit_status 1 zipfctl doctor
assert_output_contains 'the database server'
control_server start
wait_until zipfctl doctor
is_backlog_delivered() { zipfctl fleet hosts --url "$url" | grep -E '^web2 .* 3600 +2 '; }
wait_until is_backlog_delivered

begin_step 'doctor reports a missing drop-in'
rm /etc/systemd/system/zipfd.service.d/fleet.conf
systemctl daemon-reload
systemctl restart zipfd
assert_change_succeeds alice
assert_exit_status 1 zipfctl doctor
assert_output_contains /usr/share/zipf/fleet.conf
