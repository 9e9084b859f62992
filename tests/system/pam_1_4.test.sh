#!/bin/bash
# The packages work with Linux-PAM 1.4, whose pam-auth-update ignores --disable. Ubuntu 22.04 ships
# that version; this test installs Debian 11's build of it.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

get_module_line() { grep '^[^#]*pam_zipf\.so' /etc/pam.d/common-password; }

begin_step 'the packages declare the minimum versions'
assert_success dpkg-deb --field dist/libpam-zipf_*.deb Depends
assert_output_contains 'libpam0g (>= 1.4.0)'
assert_output_contains 'libpam-runtime (>= 1.4.0)'
assert_equal "$(dpkg-deb --field dist/zipfd_*.deb Breaks)" 'systemd (<< 249)'

begin_step 'downgrade to Linux-PAM 1.4'
install_packages --allow-downgrades /srv/pam-1.4/*.deb
assert_success dpkg-query --show libpam0g libpam-modules libpam-runtime
assert_equal "$(grep -c '1\.4\.0' <<<"$output")" 3
add_user alice
original_pam_hashes=$(hash_pam_files)

begin_step 'the documented commands enable audit mode'
run_doc_commands rollout Audit
assert_success run_passwd alice "$GUESSABLE_PASSWORD"
assert_password_stored alice "$GUESSABLE_PASSWORD"

begin_step 'pam-auth-update --remove switches between the profiles'
pam-auth-update --remove zipf --enable zipf-audit
assert_success get_module_line
assert_output_contains audit
pam-auth-update --remove zipf-audit --enable zipf

begin_step 'the documented commands enable enforcement'
run_doc_commands rollout Enforce
assert_success get_module_line
assert_output_lacks audit
assert_change_succeeds alice
assert_policy_enforced alice

begin_step "root's passwd works"
password=$(generate_accepted_password)
assert_success tests/system/harness/answer-prompts.exp unused "$password" -- passwd alice
assert_password_stored alice "$password"

begin_step 'local_users_only evaluates a local account'
sed -i 's/pam_zipf.so/& local_users_only/' /etc/pam.d/common-password
assert_policy_enforced alice

begin_step 'the documented recovery disables the module, and later updates leave it disabled'
run_doc_commands recovery 'Remove pam_zipf from the stack'
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
pam-auth-update --package
dpkg --install dist/libpam-zipf_*.deb
assert_equal "$(hash_pam_files)" "$original_pam_hashes"

begin_step 'a purge restores the PAM files'
pam-auth-update --enable zipf zipf-precheck
assert_policy_enforced alice
run_doc_commands install 'Upgrade and remove'
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
assert_change_succeeds alice
