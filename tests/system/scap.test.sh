#!/bin/bash
# The password rules of the CIS and STIG profiles pass under OpenSCAP with pam_zipf installed beside
# pam_pwquality, and the stack enforces them. Debian 13's SCAP content has such profiles only for
# Ubuntu, whose PAM layout is Debian's, so the test removes the content's operating system check.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh"

readonly RULE_PREFIX=xccdf_org.ssgproject.content_rule_
readonly PROFILE_PREFIX=xccdf_org.ssgproject.content_profile_
declare -rA PRODUCTS=([cis_level1_server]=ubuntu2404 [stig]=ubuntu2204)

mkdir scap
for product in "${PRODUCTS[@]}"; do
  cp "/usr/share/xml/scap/ssg/content/ssg-$product-oval.xml" "/usr/share/xml/scap/ssg/content/ssg-$product-cpe-oval.xml" scap
  sed '/platform idref="cpe:\/o:canonical/d' "/usr/share/xml/scap/ssg/content/ssg-$product-xccdf.xml" >"scap/$product.xml"
done

# list_rules PROFILE: prints the password quality and history rules that PROFILE selects.
list_rules() {
  sed -n "/Profile id=\"$PROFILE_PREFIX$1\"/,/Profile>/p" "scap/${PRODUCTS[$1]}.xml" |
    grep -oP "select idref=\"$RULE_PREFIX\\K(accounts_password_pam_|package_pam_pwquality)\\w+(?=\" selected=\"true)"
}

# scan_host PROFILE [OPTION...]: evaluates those rules, and prints one RULE:RESULT line for each.
scan_host() {
  local rule_arguments
  mapfile -t rule_arguments < <(list_rules "$1" | sed "s/^/--rule=$RULE_PREFIX/")
  oscap xccdf eval --progress --skip-valid --profile "$PROFILE_PREFIX$1" "${rule_arguments[@]}" "${@:2}" \
    "scap/${PRODUCTS[$1]}.xml" | sed "s/^$RULE_PREFIX//"
}

# assert_compliant PROFILE RULE_COUNT: a rule that is "notapplicable" or "notchecked" does not pass.
assert_compliant() {
  assert_success scan_host "$1"
  assert_equal "$(grep -c ':pass$' <<<"$output") of $(list_rules "$1" | wc -l)" "$2 of $2"
}

assert_both_profiles_pass() {
  assert_compliant cis_level1_server 21
  assert_compliant stig 10
}

# The STIG's values are the stricter ones, so it is applied last.
remediate_host() {
  scan_host cis_level1_server --remediate >/dev/null || true
  scan_host stig --remediate >/dev/null || true
}

# assert_stack_enforces USER: checks pam_zipf, a class rule and the history through passwd.
assert_stack_enforces() {
  local previous_password accepted_password
  add_user "$1"
  assert_change_succeeds "$1"
  previous_password=${current_passwords[$1]}
  accepted_password=$(generate_accepted_password)
  assert_success run_passwd "$1" "$(generate_popular_password)" "$(generate_lowercase_password)" "$accepted_password"
  assert_output_contains 'too popular'
  assert_output_contains 'less than 1 digits'
  assert_password_stored "$1" "$accepted_password"
  assert_failure run_passwd "$1" "$previous_password"
  assert_output_contains 'already used'
  assert_password_unchanged "$1"
  assert_success zipfctl doctor
}

begin_step "without pam_zipf, the host fails the scan until the content's remediation has run"
install_packages libpam-pwquality
assert_exit_status 2 scan_host cis_level1_server
assert_output_contains accounts_password_pam_minlen:fail
assert_output_contains accounts_password_pam_pwhistory_remember:fail
remediate_host
assert_both_profiles_pass

begin_step 'after a plain install, the host still passes, and every module is enforced'
install_zipf
assert_both_profiles_pass
assert_stack_enforces alice

begin_step 'the documented settings apply the length and the enforcement for root to pam_zipf too'
run_doc_commands compliance 'Settings for CIS and STIG'
assert_both_profiles_pass
assert_failure chpasswd <<<"alice:$(generate_popular_password)"
assert_output_contains 'too popular'
assert_password_unchanged alice

begin_step 'negative control: pam_zipf without the pam_pwquality and pam_pwhistory lines fails both scans'
rm -f /usr/share/pam-configs/cac_*
pam-auth-update --package --disable pwquality
assert_failure grep -E '^password.*pam_pw(quality|history)' /etc/pam.d/common-password
for profile in cis_level1_server stig; do
  assert_exit_status 2 scan_host $profile
  assert_output_contains accounts_password_pam_minlen:fail
  assert_output_contains accounts_password_pam_dictcheck:fail
done
assert_exit_status 2 scan_host cis_level1_server
assert_output_contains accounts_password_pam_pwhistory_remember:fail

begin_step 'remediation after the install gives a compliant and correct stack too'
remediate_host
cat /etc/pam.d/common-password
assert_both_profiles_pass
assert_stack_enforces bob

begin_step 'the documented NIST settings refuse 14 characters, and require no character class'
apt-get purge --yes --quiet libpam-zipf
rm -f /usr/share/pam-configs/cac_* /etc/zipf/zipfd.toml.d/*.toml
apt-get purge --yes --quiet libpam-pwquality
install_zipf
run_doc_commands compliance 'NIST SP 800-63B-4'
accepted_password=$(generate_accepted_password generate_lowercase_password)
assert_success run_passwd bob "$(generate_random_password | cut -c -14)" "$accepted_password"
assert_output_contains 'at least 15 characters'
assert_password_stored bob "$accepted_password"
