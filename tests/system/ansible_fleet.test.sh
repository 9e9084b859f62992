#!/bin/bash
# The Ansible role joins a fleet from an encrypted bundle, is idempotent, and prints no secret.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh" packaging/ansible
# shellcheck source=tests/system/harness/ansible.sh
. tests/system/harness/ansible.sh
# shellcheck source=tests/system/fleet/server.sh
. tests/system/fleet/server.sh

begin_step 'a host with its own counts, and a policy that supersedes a setting of the playbook'
create_playbook
sed -i '/^    pam_zipf_lists:/,$d' play/site.yml
echo '    pam_zipf_fleet_bundle: web1.bundle' >>play/site.yml
install_zipf
add_user alice
assert_change_succeeds alice
create_fleet
echo 'min_length = 17' | zipfctl fleet policy set - --url "$url"
zipfctl fleet enroll web1 --url "$url" --bundle play/web1.bundle
mapfile -t secrets < <(jq --raw-output '.password, .site_key' play/web1.bundle)
export ANSIBLE_VAULT_PASSWORD_FILE=$PWD/vault.password
generate_random_password >"$ANSIBLE_VAULT_PASSWORD_FILE"
ansible-vault encrypt play/web1.bundle </dev/null | cat

assert_no_secret_remains() {
  local secret
  output+=$(journalctl --no-pager)
  for secret in "${secrets[@]}"; do assert_output_lacks "$secret"; done
  assert_failure test -e /run/zipf-ansible.bundle
}

begin_step 'the play fails instead of discarding the counts'
assert_failure run_playbook --diff -vvv
assert_output_contains 'discards the 1 submission'
assert_no_secret_remains

begin_step 'pam_zipf_fleet_discard_counts lets it join'
assert_playbook_changes_host --diff -vvv --extra-vars '{"pam_zipf_fleet_discard_counts": true}'
assert_no_secret_remains
assert_fleet_up 1
assert_equal "$(zipfctl config show --json | jq .settings.min_length.value)" 17

begin_step 'a second run changes nothing'
original_pid=$(systemctl show --property MainPID zipfd)
assert_playbook_changes_nothing --diff
assert_equal "$(systemctl show --property MainPID zipfd)" "$original_pid"
