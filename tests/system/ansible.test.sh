#!/bin/bash
# The Ansible role's documented playbook configures a new host, is idempotent, and applies each change.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh" packaging/ansible
# shellcheck source=tests/system/harness/ansible.sh
. tests/system/harness/ansible.sh

readonly DROP_IN=/etc/zipf/zipfd.toml.d/50-ansible.toml

# assert_refused PASSWORD MESSAGE: passwd refuses PASSWORD for alice.
assert_refused() {
  assert_exit_status 10 run_passwd alice "$1"
  assert_output_contains "$2"
  assert_password_unchanged alice
}

get_list_names() { zipfctl list show --json | jq --raw-output '[.lists[].name] | sort | join(" ")'; }

# Prints the inode and the modification time of each file that the role manages, and the daemon's pid.
snapshot_host() {
  stat --format '%n %i %y' $DROP_IN /var/lib/zipf/lists/*.list /etc/pam.d/common-password
  systemctl show --property MainPID zipfd
}

create_playbook
banned_password=$(<play/leaked.txt)
add_user alice

begin_step 'ansible-lint reports nothing in the role or the playbook'
ansible-lint --offline --strict --profile production "$ANSIBLE_ROLES_PATH/pam_zipf" play/site.yml

begin_step 'check mode on a new host installs nothing'
assert_success run_playbook --check
assert_failure command -v zipfctl

begin_step 'the first run installs in audit mode'
assert_playbook_changes_host
assert_equal "$(get_list_names)" 'campus leaked'
assert_success run_passwd alice "$banned_password"
assert_password_stored alice "$banned_password"
assert_equal "$(zipfctl status --json | jq .would_refuse.banned)" 1
assert_change_succeeds alice

begin_step 'a second run and check mode change nothing'
original_snapshot=$(snapshot_host)
assert_playbook_changes_nothing
assert_playbook_changes_nothing --check
assert_equal "$(snapshot_host)" "$original_snapshot"

begin_step 'pam_zipf_enforce activates the settings and the lists'
sed -i 's/pam_zipf_enforce: false/pam_zipf_enforce: true/' play/site.yml
assert_playbook_changes_host
assert_refused "$banned_password" 'leaked or banned'
assert_refused '#1Qu1ll@m00k2027' 'leaked or banned'
assert_refused "$(generate_random_password | cut -c -14)" 'at least 15 characters'
assert_output_contains 'Call the helpdesk on 4357.'
assert_change_succeeds alice

begin_step 'an invalid setting fails the play, and the previous drop-in stays'
original_snapshot=$(snapshot_host)
assert_failure run_playbook --extra-vars '{"pam_zipf_settings": {"min_lenght": 20}}'
assert_output_contains min_lenght
assert_equal "$(snapshot_host)" "$original_snapshot"

begin_step 'a later drop-in that overrides a setting fails the play'
echo 'enforce = false' >/etc/zipf/zipfd.toml.d/90-audit.toml
assert_failure run_playbook
assert_output_contains '90-audit.toml overrides'
rm /etc/zipf/zipfd.toml.d/90-audit.toml

begin_step 'a changed setting, a changed list, a removed list and changed PAM profiles are applied'
sed -i -e 's/min_length: 15/min_length: 16/' -e 's/name: campus/&\n        state: absent/' \
  -e 's/Questions? Call/Fragen? Öffnen Sie \\"Hilfe\\". Call/' play/site.yml
generate_accepted_password >play/leaked.txt
assert_failure grep pam_zipf /etc/pam.d/common-{auth,account}
sed -i 's/^    pam_zipf_enforce: true/&\n    pam_zipf_check_logins: true/' play/site.yml
pam-auth-update --package --remove zipf zipf-precheck --enable zipf-audit
assert_playbook_changes_host
assert_equal "$(get_list_names)" leaked
assert_refused "$(<play/leaked.txt)" 'leaked or banned'
assert_refused "$(generate_random_password | cut -c -15)" 'at least 16 characters'
assert_output_contains 'Öffnen Sie "Hilfe".'
assert_equal "$(cat /etc/pam.d/common-{auth,account} | grep -c pam_zipf)" 2
assert_playbook_changes_nothing

begin_step 'newer package files upgrade both packages, and the login check is disabled again'
sed -i /pam_zipf_check_logins/d play/site.yml
version=$(dpkg-deb --field play/zipfd.deb Version)
for package in zipfd libpam-zipf; do
  dpkg-deb --raw-extract play/$package.deb $package
  sed -i -e 's/^Version: .*/&+1/' -e "s/zipfd (= $version)/zipfd (= $version+1)/" $package/DEBIAN/control
  dpkg-deb -Znone --build $package play/$package.deb
done
assert_playbook_changes_host
assert_equal "$(dpkg-query --show --showformat '${Version} ' zipfd libpam-zipf)" "$version+1 $version+1 "
assert_failure grep pam_zipf /etc/pam.d/common-{auth,account}
assert_refused "$(<play/leaked.txt)" 'leaked or banned'

begin_step "without package files, the role installs from the host's repositories"
apt-get purge --yes --quiet libpam-zipf zipfd
for package in zipfd libpam-zipf; do
  dpkg-deb --field play/$package.deb
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $package.deb "$(stat --format %s play/$package.deb)" \
    "$(sha256sum play/$package.deb | cut -d ' ' -f 1)"
done >play/Packages
echo "deb [trusted=yes] file:$PWD/play ./" >/etc/apt/sources.list
apt-get update --quiet
assert_playbook_changes_host --extra-vars '{"pam_zipf_package_files": {}}'
assert_refused "$(<play/leaked.txt)" 'leaked or banned'
