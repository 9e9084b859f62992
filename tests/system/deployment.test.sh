#!/bin/bash
# The sample configuration, reloading, running without systemd, and the key as a systemd credential.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

install_zipf
add_user alice

begin_step 'the commented values in zipfd.toml are the defaults'
default_status=$(zipfctl status --json)
sed 's/^#\([a-z_]* = \)/\1/' /etc/zipf/zipfd.toml >/tmp/uncommented.toml
cp /tmp/uncommented.toml /etc/zipf/zipfd.toml
systemctl restart zipfd
assert_equal "$(zipfctl status --json)" "$default_status"

begin_step 'reload works without /bin/kill'
mv /usr/bin/kill /tmp/kill
sed -i 's/^min_length = 8/min_length = 11/' /etc/zipf/zipfd.toml
systemctl reload zipfd
is_min_length_reloaded() { [[ $(zipfctl check --admin --user nobody <<<tiny) == *'at least 11'* ]]; }
wait_until is_min_length_reloaded
mv /tmp/kill /usr/bin/kill

begin_step 'the daemon runs without systemd'
popular_password=$(generate_popular_password)
stop_zipfd
rm -r /run/zipf
/usr/share/zipf/run-zipfd &
daemon_pid=$!
wait_until zipfctl status
assert_equal "$(ps -o user= -p $daemon_pid)" zipf
assert_policy_enforced alice
assert_success zipfctl doctor
kill $daemon_pid
wait $daemon_pid
rm -r /run/zipf
systemctl start zipfd.socket

# assert_recipe_retains_key PROGRAM SCRIPT: pastes the credential recipe with PROGRAM replaced by SCRIPT.
assert_recipe_retains_key() {
  printf '#!/bin/sh\n%s\n' "$2" >"/usr/local/bin/$1"
  chmod +x "/usr/local/bin/$1"
  assert_exit_status '*' paste_doc_commands install 'The key as a systemd credential'
  rm "/usr/local/bin/$1"
  assert_output_contains "+ $1"
  cmp /tmp/original.key /var/lib/zipf-key/site.key
  systemctl daemon-reload
  systemctl restart zipfd
  assert_success zipfctl doctor
}
cp /var/lib/zipf-key/site.key /tmp/original.key

begin_step 'the credential recipe retains the key if systemd-creds is missing, as before systemd 250'
assert_recipe_retains_key systemd-creds 'exit 127'

begin_step 'the credential recipe retains the key if the credential does not decrypt to it'
# shellcheck disable=SC2016
assert_recipe_retains_key systemd-creds '[ "$1" != encrypt ] || set -- "$1" "$2" /etc/hostname "$4"
exec /usr/bin/systemd-creds "$@"'

begin_step 'the credential recipe retains the key if the service does not load the credential'
assert_recipe_retains_key systemctl 'exit 0'
rm -r /etc/systemd/system/zipfd.service.d
systemctl daemon-reload
systemctl reset-failed

begin_step 'the daemon reads its key from a credential'
run_doc_commands install 'The key as a systemd credential'
systemctl restart zipfd
assert_exit_status 10 run_passwd alice "$popular_password"
assert_output_contains 'too popular'
test ! -e /var/lib/zipf-key/site.key
assert_success zipfctl doctor
run_doc_commands recovery 'Back up'
run_doc_commands recovery Restore
