#!/bin/bash
# After a plain installation, a user has three attempts across the rules of pam_zipf and pam_pwquality,
# with or without pam_pwhistory, and no module can be bypassed.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

# pam_pwquality refuses every palindrome, and pam_zipf accepts this one.
readonly PALINDROME=qzvkxjwmrbbrmwjxkvzq

# The profile that the CIS benchmarks for Debian and Ubuntu prescribe.
enable_pwhistory() {
  printf '%s\n' 'Name: pwhistory' 'Default: yes' 'Priority: 1024' 'Password-Type: Primary' 'Password:' \
    $'\trequisite pam_pwhistory.so remember=24 enforce_for_root try_first_pass use_authtok' \
    >/usr/share/pam-configs/pwhistory
  pam-auth-update --enable pwhistory
}

# assert_three_attempts RUNNER USER REFUSED: RUNNER is run_passwd or run_expired_login.
assert_three_attempts() {
  local popular_password accepted_password
  popular_password=$(generate_popular_password)
  accepted_password=$(generate_accepted_password)
  assert_failure "$1" "$2" "$popular_password" "$3" "$popular_password" "$accepted_password"
  assert_equal "$(grep -c 'BAD PASSWORD' <<<"$output")" 3
  assert_password_unchanged "$2"
  assert_success "$1" "$2" "$3" "$popular_password" "$accepted_password"
  assert_equal "$(grep -c 'BAD PASSWORD' <<<"$output")" 2
  assert_equal "$(grep -c 'Retype' <<<"$output")" 1
  assert_password_stored "$2" "$accepted_password"
}

install_packages cracklib-runtime wamerican
for modules in none pwquality pwhistory pwquality-pwhistory; do
  begin_step "existing modules: $modules"
  refused_password=$GUESSABLE_PASSWORD
  if [[ $modules == *pwquality* ]]; then
    install_packages libpam-pwquality
    refused_password=$PALINDROME
  fi
  [[ $modules != *pwhistory* ]] || enable_pwhistory
  original_pam_hashes=$(hash_pam_files)
  install_zipf
  assert_success zipfctl doctor
  user=user-$modules
  add_user $user
  assert_three_attempts run_passwd $user "$refused_password"
  previous_password=${current_passwords[$user]}
  assert_three_attempts run_expired_login $user "$refused_password"

  if [[ $modules == *pwhistory* ]]; then
    assert_failure run_passwd $user "$previous_password"
    assert_output_contains 'already used'
    assert_password_unchanged $user
  fi

  assert_success apt-get purge --yes --quiet libpam-zipf
  if [[ $modules == *pwquality* ]]; then
    assert_output_lacks 'no password quality module'
  else
    assert_output_contains 'no password quality module'
  fi
  assert_equal "$(hash_pam_files)" "$original_pam_hashes"
  rm -f /usr/share/pam-configs/pwhistory
  apt-get purge --yes --quiet libpam-pwquality
  pam-auth-update --package
done

begin_step "the site's pwquality.conf still applies, and each accepted password is counted once"
install_packages libpam-pwquality
install_zipf
echo 'minlen = 40' >>/etc/security/pwquality.conf
add_user alice
assert_exit_status 10 run_passwd alice "$(generate_accepted_password)"
assert_output_contains 'shorter than 40'
assert_password_unchanged alice
sed -i '$d' /etc/security/pwquality.conf
submission_count=$(get_status_field choices)
assert_change_succeeds alice
assert_equal "$(get_status_field choices)" $((submission_count + 1))

begin_step 'audit mode logs the refusals of pam_pwquality, which still enforces'
add_user auditee
run_doc_commands rollout Audit
assert_exit_status 10 run_passwd auditee $PALINDROME
assert_password_unchanged auditee
assert_success journalctl --unit zipfd --grep 'pwquality.*auditee|auditee.*pwquality'
popular_password=$(generate_popular_password)
assert_success run_passwd auditee "$popular_password"
assert_password_stored auditee "$popular_password"
