#!/bin/bash
# The RPMs install, upgrade and erase, with a RHEL-style stack; the SELinux module links.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

install_packages rpm libpam-pwquality cracklib-runtime wamerican
add_user alice
original_pam_hashes=$(hash_pam_files)

begin_step 'the packages declare the minimum versions'
assert_success rpm --query --package --requires --conflicts dist/pam_zipf-[0-9]*.rpm dist/zipfd-[0-9]*.rpm
assert_output_contains 'pam >= 1.4.0'
assert_output_contains 'systemd < 249'

begin_step 'installing starts the socket and changes no stack'
rpm --install --nodeps dist/pam_zipf-[0-9]*.rpm dist/zipfd-[0-9]*.rpm
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
systemctl is-enabled zipfd.socket
test ! -e /var/lib/zipf-key/site.key
# Debian's libpam searches a different module directory from Red Hat's.
ln -s "$(rpm --query --list pam_zipf | grep '\.so$')" /usr/lib/*-linux-*/security/
assert_exit_status 2 zipfctl doctor
assert_output_contains 'requisite pam_zipf.so use_authtok'

# Debian 12 has no authselect: authselect.test.sh covers zipf-authselect.
begin_step 'the module enforces in a RHEL-style stack'
printf 'password %s\n' 'requisite pam_zipf.so precheck retry=3' 'requisite pam_pwquality.so local_users_only' \
  'requisite pam_zipf.so use_authtok' 'sufficient pam_unix.so yescrypt shadow use_authtok' \
  'required pam_deny.so' >/etc/pam.d/system-auth
echo 'password substack system-auth' >/etc/pam.d/common-password
assert_success zipfctl doctor
popular_password=$(generate_popular_password)
assert_exit_status 10 run_passwd alice "$popular_password"
assert_output_contains 'too popular'
assert_change_succeeds alice

begin_step 'reinstallation retains the state and the configuration'
echo '# local edit' >>/etc/zipf/zipfd.toml
rpm --reinstall --nodeps dist/pam_zipf-[0-9]*.rpm dist/zipfd-[0-9]*.rpm
grep -x '# local edit' /etc/zipf/zipfd.toml
assert_exit_status 10 run_passwd alice "$popular_password"
assert_output_contains 'too popular'

begin_step "the plug-ins' packages grant and revoke their servers' access"
useradd --system ldap
rpm --install --nodeps dist/zipf-{kerberos,openldap,389ds}-[0-9]*.rpm
assert_equal "$(getent group zipf | cut -d : -f 4)" ldap
assert_success zipfctl config show
assert_output_contains dirsrv
rpm --erase --nodeps zipf-{kerberos,openldap,389ds}
assert_equal "$(getent group zipf | cut -d : -f 4)$(find /etc -name '*389ds*')" ''

begin_step 'erasing fails while a stack references the module'
assert_failure rpm --erase --nodeps pam_zipf
assert_output_contains 'system-auth still references pam_zipf.so'
assert_change_succeeds alice
sed -i /pam_zipf/d /etc/pam.d/system-auth
mkdir -p /etc/systemd/system/zipfd.service.d
ln -s /usr/share/zipf/fleet.conf /etc/systemd/system/zipfd.service.d/
rpm --erase --nodeps pam_zipf zipfd
assert_equal "$(find /etc/systemd -name fleet.conf)" ''
assert_failure pgrep zipfd
assert_change_succeeds alice

begin_step 'the SELinux module compiles, links, and labels the files'
install_packages selinux-policy-dev selinux-policy-default setools
make -C packaging/selinux -f /usr/share/selinux/devel/Makefile zipf.pp
make -C tests/system/selinux -f /usr/share/selinux/devel/Makefile dirsrv_fixture.pp
semodule --noreload --store default --install packaging/selinux/zipf.pp --install tests/system/selinux/dirsrv_fixture.pp
assert_success sesearch --type_trans -s zipfd_t -t zipfd_var_lib_t /etc/selinux/default/policy/policy.*
assert_output_contains 'zipfd_policy_t .fleet-policy.toml.new'
assert_success matchpathcon -f /etc/selinux/default/contexts/files/file_contexts /usr/sbin/zipfd \
  /var/lib/zipf-key/site.key /run/zipf/zipfd.sock /var/lib/zipf/{fleet-policy.toml,lists}
assert_output_contains zipfd_policy_t
assert_output_contains zipfd_list_t
assert_output_contains zipfd_exec_t
assert_output_contains zipfd_key_t
assert_output_contains zipfd_runtime_t
for domain in passwd_t useradd_t sshd_t local_login_t smbd_t kadmind_t slapd_t dirsrv_t; do
  assert_success sesearch --allow -s $domain -t zipfd_policy_t -c file -p read /etc/selinux/default/policy/policy.*
  assert_output_contains "allow $domain zipfd_policy_t"
  assert_success sesearch --allow -s $domain -t zipfd_var_lib_t -c file -p read /etc/selinux/default/policy/policy.*
  assert_output_lacks zipfd_var_lib_t
  assert_success sesearch --allow -s $domain -t zipfd_t -p connectto /etc/selinux/default/policy/policy.*
  assert_output_contains connectto
  assert_success sesearch --allow -s $domain -t zipfd_conf_t -c file -p read /etc/selinux/default/policy/policy.*
  assert_output_contains "allow $domain zipfd_conf_t"
done
for credential_type in ramfs_t init_runtime_t; do
  assert_success sesearch --allow -s zipfd_t -t $credential_type -c file -p read /etc/selinux/default/policy/policy.*
  assert_output_contains 'allow zipfd_t'
done
