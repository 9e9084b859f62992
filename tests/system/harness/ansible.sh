# shellcheck shell=bash
# Runs the playbook in the Ansible role's README against this container.

export ANSIBLE_ROLES_PATH=$PWD/ansible/roles ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3

# Creates play/site.yml and the files that it names.
create_playbook() {
  mkdir play
  # shellcheck disable=SC2016
  sed -n '/^```yaml/,/^```$/{/^```/!p}' "$ANSIBLE_ROLES_PATH/pam_zipf/README.md" >play/site.yml
  cp dist/zipfd_*.deb play/zipfd.deb
  cp dist/libpam-zipf_*.deb play/libpam-zipf.deb
  generate_random_password >play/leaked.txt
}

run_playbook() { ansible-playbook --inventory localhost, --connection local "$@" play/site.yml </dev/null; }

assert_playbook_changes_host() {
  assert_success run_playbook "$@"
  assert_output_lacks ' changed=0 '
}

assert_playbook_changes_nothing() {
  assert_success run_playbook "$@"
  assert_output_contains ' changed=0 '
}
