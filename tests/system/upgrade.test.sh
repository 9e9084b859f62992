#!/bin/bash
# An upgrade from 0.1.0 enables the precheck profile, and preserves the administrator's PAM choices.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

# Builds packages with the PAM integration of 0.1.0: no precheck profile, and `Default: yes`.
for package in libpam-zipf zipfd; do
  dpkg-deb --raw-extract dist/${package}_*.deb /tmp/$package
  sed -i 's/^Version: .*/Version: 0.1.0/; s/zipfd (= [^)]*)/zipfd (= 0.1.0)/' /tmp/$package/DEBIAN/control
done
rm /tmp/libpam-zipf/usr/share/pam-configs/zipf-precheck
sed -i 's/^Default: no/Default: yes/' /tmp/libpam-zipf/usr/share/pam-configs/zipf
printf '#!/bin/sh\npam-auth-update --package\n' >/tmp/libpam-zipf/DEBIAN/postinst
for package in libpam-zipf zipfd; do
  dpkg-deb -Znone --build /tmp/$package
done

install_old_packages() {
  dpkg --purge libpam-zipf zipfd
  install_packages /tmp/{libpam-zipf,zipfd}.deb
}
get_module_lines() { grep '^[^#]*pam_zipf\.so' /etc/pam.d/common-password; }

install_packages libpam-pwquality cracklib-runtime wamerican
add_user alice

begin_step 'an enforcing host gains three attempts, and retains its module options'
install_old_packages
sed -i '/^password.*pam_zipf\.so/ s/$/ enforce_for_root/' /etc/pam.d/common-password
upgrade_packages 900
assert_success zipfctl doctor
accepted_password=$(generate_accepted_password)
assert_success run_passwd alice "$(generate_popular_password)" "$accepted_password"
assert_output_contains 'too popular'
assert_password_stored alice "$accepted_password"
assert_failure chpasswd <<<"alice:$(generate_popular_password)"
assert_password_unchanged alice

begin_step 'a later upgrade does not enable a precheck profile that was removed'
pam-auth-update --remove zipf-precheck
upgrade_packages 901
assert_success get_module_lines
assert_output_lacks precheck

begin_step 'a host with the audit profile still refuses nothing'
install_old_packages
sed -i 's/^#enforce = true/enforce = false/' /etc/zipf/zipfd.toml
pam-auth-update --disable zipf --enable zipf-audit
upgrade_packages 900
assert_success get_module_lines
assert_output_contains precheck
assert_output_contains audit
assert_success zipfctl doctor
popular_password=$(generate_popular_password)
assert_success run_passwd alice "$popular_password"
assert_password_stored alice "$popular_password"
stop_zipfd
assert_change_succeeds alice

begin_step 'a host with pam_zipf disabled stays unchanged'
install_old_packages
pam-auth-update --disable zipf
disabled_pam_hashes=$(hash_pam_files)
upgrade_packages 900
assert_equal "$(hash_pam_files)" "$disabled_pam_hashes"
