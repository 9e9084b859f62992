# shellcheck shell=bash
# Logs in through the real programs, for the tests of the check at login.

readonly WEAK_WARNING='your current password is weak'
readonly LOGIN_SHELL=/usr/local/bin/print-logged-in
readonly SSH_KEY_FILE=/root/login-key

# Installs the login programs, and enables each of sshd's authentication methods.
set_up_logins() {
  install_packages login sudo pamtester libfaketime
  printf '#!/bin/sh\necho logged in\n' >$LOGIN_SHELL
  chmod 755 $LOGIN_SHELL
  # login exits after one failure, instead of prompting for another name.
  sed -i 's/^LOGIN_RETRIES.*/LOGIN_RETRIES 1/' /etc/login.defs
  echo 'ALL ALL=(ALL) ALL' >/etc/sudoers.d/test
  useradd su-caller
  ssh-keygen -q -t ed25519 -N '' -f $SSH_KEY_FILE
  install -m 644 $SSH_KEY_FILE.pub /etc/ssh/authorized_keys
  printf '%s\n' 'KbdInteractiveAuthentication yes' 'PasswordAuthentication yes' \
    'AuthorizedKeysFile /etc/ssh/authorized_keys' >/etc/ssh/sshd_config.d/test.conf
  # OpenSSH 9.8 and later block an address after repeated failures.
  [[ $(sshd -G 2>&1) != *persourcepenalties* ]] || echo 'PerSourcePenalties no' >>/etc/ssh/sshd_config.d/test.conf
  systemctl restart ssh
}

# Keeps the daemon within the module's login timeout on a loaded host. It resets the state, and
# selects a hash cost that `zipfctl doctor` warns about.
minimize_daemon_latency() {
  stop_zipfd
  zipfctl reset --yes
  mkdir -p /etc/systemd/system/zipfd.service.d
  printf 'hash_memory_kib = 64\nhash_passes = 1\n' >/etc/zipf/zipfd.toml.d/hash.toml
  printf '[Service]\nNice=-15\n' >/etc/systemd/system/zipfd.service.d/test.conf
  systemctl daemon-reload
  systemctl start zipfd.socket
}

# add_login_user USER [PASSWORD]: sets the password, which is guessable by default, without PAM.
add_login_user() {
  useradd --create-home --shell $LOGIN_SHELL "$1"
  current_passwords[$1]=${2:-$GUESSABLE_PASSWORD}
  chpasswd -c SHA512 <<<"$1:${current_passwords[$1]}"
}

# run_login METHOD USER [NEW...]: logs in on a pseudo-terminal, and answers prompts as run_passwd does.
# METHOD is login, login+DAYS (with the clock advanced), su, sudo, or a list of SSH authentication methods.
# The variable entered_password overrides the user's password.
run_login() {
  # util-linux's login hangs up and reopens its terminal, which expect would read as the end of the output.
  # Without the capability it cannot hang up, and the shell keeps the terminal open. -m gives login
  # the foreground process group.
  local command=(bash -mc '"$@"; exit $?' bash setpriv --bounding-set -sys_tty_config)
  case $1 in
    login) command+=(login "$2") ;;
    login+*)
      # login clears its environment, so libfaketime reads the offset from a file.
      echo "${1#login}d" >/etc/faketimerc
      command+=(env LD_PRELOAD="$(echo /usr/lib/*/faketime/libfaketime.so.1)" login "$2")
      ;;
    su) command=(setpriv --reuid su-caller --regid su-caller --init-groups su "$2") ;;
    sudo) command=(setpriv --reuid "$2" --regid "$2" --init-groups sudo -k --prompt 'Password: ' "$LOGIN_SHELL") ;;
    *)
      command=(ssh -tt -i "$SSH_KEY_FILE" -o StrictHostKeyChecking=no -o NumberOfPasswordPrompts=1
        -o "PreferredAuthentications=$1" "$2@127.0.0.1")
      ;;
  esac
  tests/system/harness/answer-prompts.exp "${entered_password:-${current_passwords[$2]}}" "${@:3}" -- "${command[@]}"
}

# assert_login_outcome OUTCOME COUNT COMMAND...: the login COMMAND increases `choices` by COUNT, and has
# OUTCOME: `silent` or `warned` if it succeeds, and `denied` if it fails without a message from pam_zipf.
assert_login_outcome() {
  local expected_outcome=$1 expected_count=$(($(get_status_field choices) + $2))
  shift 2
  case $expected_outcome in
    silent) assert_silent_login "$@" ;;
    warned)
      assert_success "$@"
      assert_output_contains 'logged in'
      assert_output_contains "$WEAK_WARNING"
      ;;
    denied)
      # The exit status of login is 0 after a failure. 124 is the timeout of answer-prompts.exp.
      assert_exit_status '@(0|1|255)' "$@"
      assert_output_contains 'assword:'
      assert_output_lacks 'logged in'
      assert_output_lacks "$WEAK_WARNING"
      ;;
    *) fail_test "unknown outcome: $expected_outcome" ;;
  esac
  assert_equal "$(get_status_field choices)" $expected_count
}

# assert_silent_login COMMAND...: the login succeeds with no warning. This does not query the daemon.
assert_silent_login() {
  assert_success "$@"
  assert_output_contains 'logged in'
  assert_output_lacks "$WEAK_WARNING"
}

# assert_forced_change METHOD USER: the login succeeds after the user replaces the weak password.
assert_forced_change() {
  local new_password
  new_password=$(generate_accepted_password)
  assert_login_outcome warned 2 run_login "$1" "$2" "$new_password"
  assert_output_contains 'You must change it now.'
  assert_password_stored "$2" "$new_password"
}

# apply_settings LINE...: restarts the daemon with these settings, in place of the previous call's.
apply_settings() {
  printf '%s\n' "$@" >/etc/zipf/zipfd.toml.d/test.toml
  systemctl reset-failed zipfd.service || true
  systemctl restart zipfd.service
}

# run_without_module COMMAND...: runs COMMAND while the file pam_zipf.so is missing.
run_without_module() {
  local module_file
  module_file=$(dpkg --listfiles libpam-zipf | grep '/pam_zipf\.so$')
  mv "$module_file" "$module_file.moved"
  "$@"
  mv "$module_file.moved" "$module_file"
}
