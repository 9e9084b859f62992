#!/bin/bash
# zipf-authselect adds pam_zipf to a real authselect profile and removes it, with and without
# with-systemd-homed, and checks logins on request.
# Debian 13 packages authselect, but its services must be pointed at its files.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh" packaging/ansible
# shellcheck source=tests/system/harness/ansible.sh
. tests/system/harness/ansible.sh
# shellcheck source=tests/system/harness/logins.sh
. tests/system/harness/logins.sh

readonly PALINDROME=qzvkxjwmrbbrmwjxkvzq
readonly WRONG_PASSWORD=Password2023!

hash_authselect_files() { sha256sum /etc/pam.d/{system,password}-auth /etc/nsswitch.conf; }

# assert_command_result true|false ARGUMENT...: zipf-authselect reports whether it changed anything.
assert_command_result() { assert_equal "$(zipf-authselect --json "${@:2}" | jq .changed)" "$1"; }

# Succeeds if $1 matches the hash in the systemd-homed record of the user hana.
verify_homed_password() {
  perl -e 'my $hash = shift; exit(crypt(shift, $hash) ne $hash)' \
    "$(homectl inspect --json=short hana | jq --raw-output '.privileged.hashedPassword[0]')" "$1"
}

count_login_lines() { cat /etc/pam.d/{system,password}-auth | grep -c '^a.*pam_zipf' || true; }

# get_auth_result USER PASSWORD: prints whether the auth stack of system-auth accepts PASSWORD.
get_auth_result() {
  if pamtester system-auth "$1" authenticate setcred <<<"$2" >&2; then echo accepted; else echo refused; fi
}

install_packages libpam-pwquality authselect systemd-homed
install_zipf
# From here on, only authselect's files define the password stacks, as on RHEL.
echo 'password substack system-auth' >/etc/pam.d/common-password
sed -i 's/^@include common-password/password include password-auth/' /etc/pam.d/sshd
printf 'KbdInteractiveAuthentication yes\nPasswordAuthentication no\n' >/etc/ssh/sshd_config.d/test.conf
systemctl restart ssh systemd-homed
add_user alice
# Debian's package omits these directories.
mkdir -p /etc/authselect/custom /var/lib/authselect

begin_step 'without a selected profile, the command fails'
assert_exit_status 1 zipf-authselect enable
assert_output_contains 'no authselect profile is selected'

for selection in 'local with-pwhistory' 'local with-systemd-homed'; do
  begin_step "$selection: doctor reports the missing module"
  read -r -a selection_words <<<"$selection"
  authselect select "${selection_words[@]}" --force --quiet
  original_hashes=$(hash_authselect_files)
  assert_exit_status 2 zipfctl doctor --json
  assert_output_contains stack_missing

  begin_step "$selection: enable keeps the features, and is idempotent"
  assert_command_result true enable
  assert_command_result false enable
  assert_equal "$(authselect current --raw | xargs)" "custom/pam-zipf ${selection#* }"
  authselect check
  grep ^password /etc/pam.d/system-auth
  assert_success zipfctl doctor

  begin_step "$selection: passwd and sshd allow three attempts across both modules"
  for change_function in run_passwd run_expired_login; do
    accepted_password=$(generate_accepted_password)
    assert_success $change_function alice "$(generate_popular_password)" $PALINDROME "$accepted_password"
    assert_output_contains 'too popular'
    assert_output_contains palindrome
    assert_password_stored alice "$accepted_password"
  done

  if [[ $selection == *homed ]]; then
    begin_step "$selection: a systemd-homed user's change is evaluated"
    current_passwords[hana]=$(generate_random_password)
    NEWPASSWORD=${current_passwords[hana]} homectl create hana --storage=directory --enforce-password-policy=no
    popular_password=$(generate_popular_password)
    assert_failure run_passwd hana "$popular_password"
    assert_output_contains 'too popular'
    verify_homed_password "${current_passwords[hana]}"
    accepted_password=$(generate_accepted_password)
    # pam_systemd_home prompts before any other module does, so this user has one attempt. It asks for
    # the current password last, with a prompt that run_passwd does not recognise.
    printf '%s\n' "$accepted_password" "$accepted_password" "${current_passwords[hana]}" >answers
    assert_success setpriv --reuid hana --regid hana --init-groups passwd <answers
    verify_homed_password "$accepted_password"
    assert_failure verify_homed_password "${current_passwords[hana]}"
    current_passwords[hana]=$accepted_password
  fi

  begin_step "$selection: the package cannot be removed while the profile is selected"
  assert_failure dpkg --remove libpam-zipf
  assert_output_contains 'still references pam_zipf.so'

  begin_step "$selection: disable restores the original files, and is idempotent"
  assert_command_result true disable
  assert_command_result false disable
  assert_equal "$(authselect current --raw | xargs)" "$selection"
  assert_equal "$(hash_authselect_files)" "$original_hashes"
  test ! -e /etc/authselect/custom/pam-zipf
  popular_password=$(generate_popular_password)
  assert_success run_passwd alice "$popular_password"
  assert_password_stored alice "$popular_password"
done

begin_step 'with-systemd-homed can be enabled after pam_zipf'
authselect disable-feature with-systemd-homed
zipf-authselect enable
authselect enable-feature with-systemd-homed
assert_success zipfctl doctor
zipf-authselect disable

begin_step 'the options of a pam_zipf line in the base profile are retained'
authselect create-profile site --base-on local
site_templates=(/etc/authselect/custom/site/{system,password}-auth)
sed -i '/^password.*pam_unix/i password requisite pam_zipf.so use_authtok enforce_for_root' "${site_templates[@]}"
authselect select custom/site --quiet
zipf-authselect enable
assert_equal "$(grep -c pam_zipf /etc/pam.d/system-auth)" 2
assert_failure chpasswd <<<"alice:$(generate_popular_password)"
assert_output_contains 'too popular'
assert_password_unchanged alice
zipf-authselect disable

begin_step 'a base profile with a jump over pam_unix is rejected, and stays selected'
sed -i 's/^password.*pam_zipf.*/password [success=1 default=ignore] pam_localuser.so/' "${site_templates[@]}"
authselect apply-changes
original_hashes=$(hash_authselect_files)
assert_exit_status 1 zipf-authselect enable
assert_output_contains 'a jump skips over'
assert_equal "$(hash_authselect_files)" "$original_hashes"
authselect select local --quiet

set_up_logins
minimize_daemon_latency
for stack_type in auth account; do
  echo "$stack_type include system-auth" >/etc/pam.d/common-$stack_type
done
sed -i -e 's/^@include common-auth/auth substack password-auth/' \
  -e 's/^@include common-account/account include password-auth/' /etc/pam.d/sshd

for feature in without-nullok with-faillock; do
  begin_step "$feature: --logins is off by default, idempotent, and retained"
  authselect select local $feature --quiet
  original_hashes=$(hash_authselect_files)
  zipf-authselect enable
  default_hashes=$(hash_authselect_files)
  assert_equal "$(count_login_lines)" 0
  assert_command_result true enable --logins=local
  assert_command_result false enable --logins=local
  assert_command_result false enable
  assert_equal "$(count_login_lines)" 4
  assert_success zipfctl doctor --stacks-only

  begin_step "$feature: a wrong password is not checked, even if a key follows it"
  user=user-$feature
  add_login_user $user
  for method in password keyboard-interactive; do
    entered_password=$WRONG_PASSWORD assert_login_outcome denied 0 run_login $method $user
    entered_password=$WRONG_PASSWORD assert_login_outcome silent 0 run_login $method,publickey $user
    assert_output_contains 'assword:'
  done

  if [ $feature = with-faillock ]; then
    begin_step "$feature: a locked account gets no message, and is not counted"
    for _ in 1 2 3; do
      assert_equal "$(get_auth_result $user $WRONG_PASSWORD)" refused
    done
    assert_login_outcome denied 0 run_login keyboard-interactive $user
    faillock --user $user --reset
  fi

  begin_step "$feature: without the module file, only the correct password logs in"
  run_without_module assert_login_outcome silent 0 run_login password $user
  run_without_module assert_login_outcome silent 0 run_login su $user
  entered_password=$WRONG_PASSWORD run_without_module assert_login_outcome denied 0 run_login su $user

  begin_step "$feature: a weak password is warned, and expire forces its change"
  assert_login_outcome warned 1 run_login password $user
  apply_settings 'login_action = "expire"' 'login_grace_days = 0'
  for method in su keyboard-interactive; do
    add_login_user $user-${method:0:2}
    assert_forced_change $method $user-${method:0:2}
  done
  apply_settings

  begin_step "$feature: --logins=none and disable restore the files"
  assert_command_result true enable --logins=none
  assert_equal "$(hash_authselect_files)" "$default_hashes"
  zipf-authselect enable --logins=local
  zipf-authselect disable
  assert_equal "$(hash_authselect_files)" "$original_hashes"
done

begin_step "--logins=sssd fails for a profile without pam_sss, and an invalid value is a usage error"
assert_exit_status 1 zipf-authselect enable --logins=sssd
assert_output_contains pam_sss.so
assert_exit_status 2 zipf-authselect enable --logins=all
assert_exit_status 2 zipf-authselect disable --logins=local
assert_equal "$(hash_authselect_files)" "$original_hashes"

# The sssd profile jumps over pam_unix for a user who is not in /etc/passwd. In this copy, pam_exec
# replaces each pam_sss line, and accepts one password.
begin_step "the sssd profile's jumps never end at the added pam_permit"
mkdir -p /etc/userdb
printf '#!/bin/sh\nexec /usr/bin/grep -qzFx %q\n' "$GUESSABLE_PASSWORD" >/usr/local/bin/verify-password
chmod 755 /usr/local/bin/verify-password
# run_directory_login USER PASSWORD
run_directory_login() { pamtester test-sssd "$1" authenticate acct_mgmt <<<"$2" && echo logged in; }
uid=5000
for scope in local sssd; do
  for feature in with-faillock with-smartcard with-gssapi with-systemd-homed; do
    user=directory$((++uid))
    echo "{\"userName\": \"$user\", \"uid\": $uid, \"gid\": $uid}" | tee /etc/userdb/{$user,$uid}.user
    authselect select sssd $feature --quiet
    zipf-authselect enable --logins=$scope
    assert_success zipfctl doctor --stacks-only
    sed -e 's|pam_sss.so forward_pass|pam_exec.so quiet expose_authtok /usr/local/bin/verify-password|' \
      -e 's/pam_sss.so try_cert_auth/pam_debug.so auth=authinfo_unavail/' -e 's/ delay=[0-9]*/ delay=0/' \
      -e '/^account/s/pam_\(unix\|sss\).so/pam_permit.so/' /etc/pam.d/system-auth >/etc/pam.d/test-sssd
    assert_login_outcome denied 0 run_directory_login $user "$WRONG_PASSWORD"
    if [[ $scope == sssd && $feature != with-smartcard ]]; then
      assert_login_outcome warned 1 run_directory_login $user "$GUESSABLE_PASSWORD"
    else
      assert_login_outcome silent 0 run_directory_login $user "$GUESSABLE_PASSWORD"
    fi
    rm /etc/pam.d/test-sssd
    zipf-authselect disable
  done
done

begin_step 'with --logins, a systemd-homed user still needs the correct password'
authselect select local with-systemd-homed --quiet
zipf-authselect enable --logins=local
assert_equal "$(get_auth_result hana "$WRONG_PASSWORD")" refused
assert_equal "$(get_auth_result hana "${current_passwords[hana]}")" accepted
zipf-authselect disable

begin_step 'a jump whose length would depend on a feature is rejected'
sed -i -e '/^password.*pam_localuser/d' -e '/^auth.*pam_unix/i auth [default=1] pam_localuser.so' \
  -e '/^auth.*pam_unix/i auth sufficient pam_u2f.so {include if "with-pam-u2f"}' "${site_templates[@]}"
authselect select custom/site --quiet
original_hashes=$(hash_authselect_files)
assert_exit_status 1 zipf-authselect enable --logins=local
assert_output_contains 'would depend on "with-pam-u2f"'
assert_equal "$(hash_authselect_files)" "$original_hashes"
authselect select local --quiet

begin_step 'the Ansible role enables the profile, once'
create_playbook
role_variables='{"pam_zipf_enforce": true, "pam_zipf_settings": {}, "pam_zipf_stack_manager": "authselect"}'
assert_playbook_changes_host --extra-vars "$role_variables"
assert_policy_enforced alice
assert_playbook_changes_nothing --extra-vars "$role_variables"
assert_equal "$(count_login_lines)" 0

begin_step 'pam_zipf_check_logins adds the login lines, and false removes them'
assert_playbook_changes_host --extra-vars "$role_variables" --extra-vars pam_zipf_check_logins=true
assert_equal "$(count_login_lines)" 4
assert_playbook_changes_host --extra-vars "$role_variables"
assert_equal "$(count_login_lines)" 0
