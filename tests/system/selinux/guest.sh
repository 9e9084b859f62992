#!/bin/bash
# Runs as unconfined root in the guest of selinux.test.sh. Each password change runs in a confined domain.
# shellcheck source=tests/system/harness/container.sh
. tests/system/harness/container.sh

readonly DROP_IN=/etc/zipf/zipfd.toml.d/test.toml
readonly MIN_LENGTH=15
readonly AUDIT_LOG=/var/log/audit/audit.log
readonly CONTROL_SOCKET=/run/alice.ssh
declare -rA USERS=([passwd]=alice [sshd]=bob [su]=alice [sudo]=alice)
declare -rA DOMAINS=([passwd]=passwd_t [sshd]=sshd_t [su]=staff_su_t [sudo]=staff_sudo_t)

# Prints the logged SELinux denials that name a type, program or file of this project.
list_zipf_denials() {
  grep -E '^type=(AVC|USER_AVC|SELINUX_ERR)' $AUDIT_LOG | grep zipf || true
}

get_last_change_record() { grep ^type=USER_CHAUTHTOK $AUDIT_LOG | tail -n 1; }

# Prints a password that only the drop-in's min_length refuses.
generate_short_password() { generate_random_password | cut -c -$((MIN_LENGTH - 1)); }

# Prints a password that only pam_pwquality refuses.
generate_palindrome() {
  local half
  half=$(generate_lowercase_password | cut -c -12)
  echo "$half$(rev <<<"$half")"
}

# run_as_staff COMMAND NEW...: runs COMMAND as alice, who is staff_u, and answers its prompts. The
# connection is already authenticated, so sshd does not itself force an expired password's change.
run_as_staff() {
  tests/system/harness/answer-prompts.exp "${current_passwords[alice]}" "${@:2}" -- \
    ssh -tt -S $CONTROL_SOCKET alice@127.0.0.1 "$1"
}

# change_password PROGRAM NEW...: changes the password of USERS[PROGRAM] through PROGRAM. Except for
# passwd, that is the change that an expired password forces.
change_password() {
  [ "$1" = passwd ] || chage --lastday 0 "${USERS[$1]}"
  case $1 in
    passwd) run_as_staff passwd "${@:2}" ;;
    sshd) run_ssh_login bob "${@:2}" ;;
    # pam_unix lets a confined caller change only its own password. The prefix makes
    # answer-prompts.exp recognise su's prompt.
    su) run_as_staff "printf 'Current '; su --command true alice" "${@:2}" ;;
    sudo) run_as_staff 'sudo true' "${@:2}" ;;
  esac
}

# assert_change_evaluated PROGRAM REFUSED_PASSWORD MESSAGE: pam_zipf refuses the first attempt with
# MESSAGE, pam_pwquality's rules refuse the second, and the third is stored.
assert_change_evaluated() {
  local accepted_password
  accepted_password=$(generate_accepted_password)
  assert_success change_password "$1" "$2" "$(generate_palindrome)" "$accepted_password"
  assert_output_contains "$3"
  assert_output_contains palindrome
  assert_password_stored "${USERS[$1]}" "$accepted_password"
  assert_success get_last_change_record
  assert_output_contains ":${DOMAINS[$1]}:"
}

begin_step 'the daemon runs confined, and creates its key and state'
assert_equal "$(getenforce)" Enforcing
# Under CPU emulation, the first start can outlast the timeout of a request.
wait_until zipfctl status
assert_success ps --no-headers -o label -C zipfd
assert_output_contains :zipfd_t:
assert_success stat --format %C /var/lib/zipf-key/site.key
assert_output_contains :zipfd_key_t:

add_user alice
add_user bob
echo alice:staff_u:s0 >>/etc/selinux/default/seusers
install -D -o alice -m 600 ~/.ssh/id_ed25519.pub ~alice/.ssh/authorized_keys
restorecon -RF ~alice
printf 'KbdInteractiveAuthentication yes\nPasswordAuthentication no\n' >/etc/ssh/sshd_config.d/test.conf
systemctl restart ssh
ssh -f -N -M -S $CONTROL_SOCKET -o StrictHostKeyChecking=no alice@127.0.0.1 &>/dev/null
printf 'Defaults timestamp_timeout=0, passprompt="Current password: "\nalice ALL=(ALL) ALL\n' >/etc/sudoers.d/test
# The timeout allows for CPU emulation. on_error=rules lets passwd proceed while the daemon is down.
sed -i '/precheck/!s/pam_zipf\.so/& timeout=100 on_error=rules/' /etc/pam.d/common-password

begin_step 'systemctl reload activates a valid drop-in, and fails for an invalid one'
mkdir -p /etc/zipf/zipfd.toml.d
echo 'min_lenght = 9' >$DROP_IN
assert_failure systemctl reload zipfd
echo "min_length = $MIN_LENGTH" >$DROP_IN
systemctl reload zipfd
is_drop_in_active() { [[ $(generate_short_password | zipfctl check --admin --user nobody 2>&1) == *"least $MIN_LENGTH"* ]]; }
wait_until is_drop_in_active

popular_password=$(generate_popular_password)
for program in "${!DOMAINS[@]}"; do
  begin_step "$program queries the daemon"
  assert_change_evaluated "$program" "$popular_password" 'too popular'
done

begin_step 'the daemon reads an imported list, is backed up, and starts on the restored state'
banned_password=$(generate_accepted_password)
zipfctl list add leaks - <<<"$banned_password"
zipfctl backup /root/zipf.tar
stop_zipfd
zipfctl restore --yes /root/zipf.tar
systemctl start zipfd.socket
assert_success stat --format %C /var/lib/zipf/lists
assert_output_contains :zipfd_list_t:
assert_exit_status 1 zipfctl check --user nobody <<<"$banned_password"
assert_output_contains 'leaked or banned'
assert_exit_status 1 zipfctl check --user nobody <<<"$popular_password"
assert_output_contains 'too popular'
zipfctl doctor

begin_step 'the account phase of sshd, su and sudo queries the daemon'
pam-auth-update --enable zipf-login
has_choice_count() { [ "$(get_status_field choices)" = "$1" ]; }
for program in sshd su sudo; do
  # A reset by root makes the next login count.
  user=${USERS[$program]}
  current_passwords[$user]=$(generate_accepted_password)
  chpasswd <<<"$user:${current_passwords[$user]}"
  expected_count=$(($(get_status_field choices) + 1))
  case $program in
    sshd) assert_success run_ssh_login bob ;;
    su) assert_success run_as_staff 'su --command true alice' ;;
    sudo) assert_success run_as_staff 'sudo true' ;;
  esac
  # Under CPU emulation, the daemon can finish after the module's timeout.
  wait_until has_choice_count $expected_count
done

stop_zipfd
for program in "${!DOMAINS[@]}"; do
  begin_step "$program reads the drop-in while the daemon is down"
  assert_change_evaluated "$program" "$(generate_short_password)" "at least $MIN_LENGTH characters"
done

begin_step 'no denial names zipf'
assert_equal "$(list_zipf_denials)" ''

begin_step "negative control: a confined user's read of a file with the key's label is denied and logged"
install -m 644 --context=system_u:object_r:zipfd_key_t:s0 /dev/null /etc/control.key
assert_failure run_as_staff 'cat /etc/control.key'
has_zipf_denial() { [[ $(list_zipf_denials) == *zipfd_key_t* ]]; }
wait_until has_zipf_denial
