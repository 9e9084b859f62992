#!/bin/bash
# With `unix password sync`, smbd calls PAM as root for a user's own change. The policy is enforced.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

# run_smbpasswd USER NEW: changes the password of USER over the network, as an SMB client does.
run_smbpasswd() {
  printf '%s\n' "${current_passwords[$1]}" "$2" "$2" | runuser -u "$1" -- smbpasswd -s -r 127.0.0.1
}
connect_to_smbd() { smbclient //127.0.0.1/IPC\$ --user "$1%$2" --command exit; }

# Without a network interface, nmbd would delay the installation until its start times out.
systemctl mask nmbd
install_packages samba smbclient
install_zipf
add_user alice
printf '%s\n' "${current_passwords[alice]}"{,} | smbpasswd -s -a alice
run_doc_commands samba 'File servers with Unix password sync'
wait_until connect_to_smbd alice "${current_passwords[alice]}"

begin_step 'an accepted password is stored in both databases'
accepted_password=$(generate_accepted_password)
submission_count=$(get_status_field choices)
assert_success run_smbpasswd alice "$accepted_password"
assert_password_stored alice "$accepted_password"
connect_to_smbd alice "$accepted_password"

begin_step 'a refused password is stored in neither database'
for password in "$GUESSABLE_PASSWORD" "$(generate_popular_password)"; do
  assert_failure run_smbpasswd alice "$password"
  assert_password_unchanged alice
  connect_to_smbd alice "$accepted_password"
done
assert_success journalctl --unit zipfd --grep 'alice.*samba|samba.*alice'
assert_output_contains guessable
assert_output_contains popular

begin_step 'each change is counted once'
# The three changes above, and the 10 submissions of generate_popular_password.
assert_equal "$(get_status_field choices)" $((submission_count + 13))

begin_step 'the stateless rules apply while the daemon is down'
stop_zipfd
assert_failure run_smbpasswd alice "$GUESSABLE_PASSWORD"
assert_password_unchanged alice
password=$(generate_random_password)
assert_success run_smbpasswd alice "$password"
assert_password_stored alice "$password"
