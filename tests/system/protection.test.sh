#!/bin/bash
# One install protects passwd, sshd and chpasswd, in any language and early in boot.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

if [ "$ZIPF_BOOT_COUNT" = 2 ]; then
  begin_step "root's chpasswd worked before the socket existed, and enforcement started automatically"
  assert_password_stored alice 'set early in boot'
  assert_success journalctl --boot --unit early
  assert_output_contains 'could not be checked'
  assert_policy_enforced alice
  exit
fi

begin_step 'installation generates no key'
install_zipf
test ! -e /var/lib/zipf-key/site.key

begin_step 'the first change starts the daemon, and a guessable password is refused'
add_user alice
assert_exit_status 10 run_passwd alice "$GUESSABLE_PASSWORD"
assert_equal "$(grep -c 'too easy to guess' <<<"$output")" 3
assert_password_unchanged alice
run_doc_commands install 'Debian and Ubuntu'
assert_equal "$(stat -c '%a %U' /var/lib/zipf /var/lib/zipf-key{,/site.key} | xargs)" '700 zipf 700 zipf 600 zipf'

begin_step 'a password that four users submitted is refused for the fifth'
# Eight letters are below 10^14 guesses, so the lower noise floor of 4 applies.
# shellcheck disable=SC2329
generate_short_password() { generate_lowercase_password | cut -c -8; }
shared_password=$(generate_accepted_password generate_short_password)
for user in first second third fourth fifth; do
  add_user $user
  [ $user = fifth ] || assert_exit_status '*' run_passwd $user "$shared_password"
done
assert_password_stored first "$shared_password"
assert_exit_status 10 run_passwd fifth "$shared_password"
assert_output_contains 'too popular'
assert_password_unchanged fifth
assert_policy_enforced fifth

for method in PasswordAuthentication KbdInteractiveAuthentication; do
  begin_step "an expired password's change over SSH is evaluated: $method"
  printf '%s yes\nPasswordAuthentication no\n' $method >/etc/ssh/sshd_config.d/test.conf
  systemctl restart ssh
  assert_failure run_expired_login alice "$GUESSABLE_PASSWORD"
  assert_password_unchanged alice
  accepted_password=$(generate_accepted_password)
  assert_success run_expired_login alice "$GUESSABLE_PASSWORD" "$(generate_popular_password)" "$accepted_password"
  assert_output_contains 'too easy to guess'
  assert_output_contains 'too popular'
  assert_password_stored alice "$accepted_password"
done

begin_step 'a reset by root prints a warning, succeeds and is not counted'
submission_count=$(get_status_field choices)
assert_success chpasswd <<<"alice:$GUESSABLE_PASSWORD"
assert_output_contains 'accepted anyway'
assert_password_stored alice "$GUESSABLE_PASSWORD"
assert_equal "$(get_status_field choices)" "$submission_count"

begin_step 'a new ban list is active immediately'
banned_password=$(generate_accepted_password)
zipfctl list add leaks - <<<"$banned_password"
assert_exit_status 10 run_passwd first "$banned_password"
assert_output_contains 'leaked or banned'

begin_step 'the group zipf may send check requests, but no administrative requests'
assert_failure runuser -u first -- zipfctl check --user first <<<"$GUESSABLE_PASSWORD"
assert_output_contains 'Permission denied'
usermod --append --groups zipf first
assert_exit_status 1 runuser -u first -- zipfctl check --user first <<<"$GUESSABLE_PASSWORD"
assert_exit_status 2 runuser -u first -- zipfctl status
assert_exit_status 2 runuser -u first -- zipfctl doctor
assert_output_contains 'as root'
assert_output_contains 'errors 1,'

begin_step 'passwd prints German messages'
localedef --inputfile de_DE --charmap UTF-8 de_DE.UTF-8
LANG=de_DE.UTF-8 assert_exit_status 10 run_passwd fifth tiny "$shared_password" 1qaz2wsx3edc
assert_output_contains 'UNSICHERES PASSWORT: Das Passwort ist zu kurz. Verwenden Sie mindestens 8 Zeichen.'
assert_output_contains 'zu leicht zu erraten: Es '
assert_output_contains 'auf das andere nicht kommen würden'

begin_step 'no password is in the journal or the state'
assert_failure grep -raF -e "$shared_password" -e "$GUESSABLE_PASSWORD" -e "$accepted_password" -e "$banned_password" /var/lib/zipf* <(journalctl --all)

begin_step 'the sandbox scores 1.5 or lower, and manual pages and completions are installed'
systemd-analyze verify zipfd.service zipfd.socket
systemd-analyze security --threshold 15 zipfd.service | tail -n 1
assert_equal "$(systemctl show --value -p MemorySwapMax -p LimitCORE zipfd | xargs)" '0 0'
man --where pam_zipf zipfd zipfd.toml zipfctl zipfctl-{doctor,explain,attempts-reset}
# shellcheck disable=SC2016
assert_success bash -c '. /usr/share/bash-completion/completions/zipfctl
  COMP_WORDS=(zipfctl doc) COMP_CWORD=1; _zipfctl zipfctl doc zipfctl; echo "${COMPREPLY[@]}"'
assert_equal "$output" doctor

cat >/etc/systemd/system/early.service <<'END'
[Unit]
DefaultDependencies=no
After=systemd-remount-fs.service systemd-journald.service
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=/usr/sbin/chpasswd
StandardInputText=alice:set early in boot
[Install]
WantedBy=sysinit.target
END
systemctl enable early
exit "$EXIT_REBOOT"
