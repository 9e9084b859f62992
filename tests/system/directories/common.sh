# shellcheck shell=bash disable=SC2034
# Helpers for the scenarios of directories.test.sh, which run in order in one container. The Kerberos
# scenario replaces `change_password ACCOUNT CURRENT NEW` and `verify_password ACCOUNT PASSWORD`.
. tests/system/harness/container.sh

readonly INITIAL_PASSWORD=First.pw1 ADMIN_PASSWORD=Admin.pw1 SUFFIX=dc=example,dc=org

get_current_password() { echo "${current_passwords[$1]-$INITIAL_PASSWORD}"; }
count_submissions() { get_status_field choices; }
is_logged() { journalctl --no-pager --output cat | grep -E "$1" >/dev/null; }

# assert_accepted ACCOUNT PASSWORD
assert_accepted() {
  assert_success change_password "$1" "$(get_current_password "$1")" "$2"
  assert_success verify_password "$1" "$2"
  current_passwords[$1]=$2
}

# assert_refused ACCOUNT PASSWORD TEXT: the user sees TEXT, and the password is not stored.
assert_refused() {
  assert_failure change_password "$1" "$(get_current_password "$1")" "$2"
  assert_output_contains "$3"
  assert_failure verify_password "$1" "$2"
}

# assert_counted COUNT COMMAND...: runs COMMAND, which must add COUNT submissions.
assert_counted() {
  local initial_count
  initial_count=$(count_submissions)
  "${@:2}"
  assert_equal $(($(count_submissions) - initial_count)) "$1"
}

# Asserts that a change which another front end has already counted is not counted again.
assert_counted_once() {
  local password
  password=$(generate_accepted_password)
  assert_counted 1 assert_success zipfctl check --user "$1" <<<"$password"
  assert_counted 0 assert_accepted "$1" "$password"
}

# exhaust_attempts ACCOUNT
exhaust_attempts() {
  for _ in {1..21}; do echo "$1:$(generate_random_password)"; done | zipfctl check --batch | grep rate_limited
}

# assert_outage_tolerated ACCOUNT TEXT: with the daemon down and then hung, a guessable password is
# refused with TEXT, and a strong one is stored. The plug-in then skips the daemon for 10 seconds.
assert_outage_tolerated() {
  stop_zipfd
  assert_refused "$1" "$GUESSABLE_PASSWORD" "$2"
  assert_accepted "$1" "$(generate_random_password)"
  wait_until is_logged "zipf: the password of \"$1\" is evaluated by the stateless rules only: cannot connect"
  systemctl start zipfd
  systemctl kill --signal STOP zipfd
  assert_refused "$1" "$GUESSABLE_PASSWORD" "$2"
  assert_accepted "$1" "$(generate_random_password)"
  systemctl kill --signal CONT zipfd
  wait_until is_logged "zipf: the password of \"$1\" .* the last request to zipfd timed out"
}

# assert_doctor_reports STATUS TEXT
assert_doctor_reports() {
  assert_exit_status "$1" zipfctl doctor --no-pam
  assert_output_contains "$2"
}

# assert_removal_fails PACKAGE
assert_removal_fails() {
  assert_failure apt-get remove --yes --quiet "$1"
  assert_output_contains 'still references'
}

# The helpers below use the server at $ldap_url.

format_dn() { echo "uid=$1,$SUFFIX"; }

# format_entry USER PASSWORD
format_entry() {
  printf '%s\n' "dn: $(format_dn "$1")" 'objectClass: inetOrgPerson' "uid: $1" 'cn: Okafor, Ngozi' 'sn: Okafor' \
    "userPassword: $2" ''
}

# run_as USER PROGRAM ARGUMENT...: runs an LDAP client, bound as USER.
# shellcheck disable=SC2154
run_as() { "$2" -x -H "$ldap_url" -D "$(format_dn "$1")" -w "$(get_current_password "$1")" "${@:3}"; }

change_password() { run_as "$1" ldappasswd -a "$2" -s "$3"; }
verify_password() { ldapwhoami -x -H "$ldap_url" -D "$(format_dn "$1")" -w "$2"; }

# replace_password REQUESTER USER VALUE...: sends a modify, instead of the extended operation.
replace_password() {
  printf '%s\n' "dn: $(format_dn "$2")" 'replace: userPassword' "${@:3}" | sed '3,$s/^/userPassword: /' |
    run_as "$1" ldapmodify
}

# add_entry REQUESTER USER PASSWORD
add_entry() { format_entry "$2" "$3" | run_as "$1" ldapadd; }

# Asserts what both LDAP servers have in common. The users are PREFIX1, PREFIX2 and helpdesk.
assert_ldap_changes_checked() {
  local user=${1}1 other_user=${1}2 password
  begin_step 'the user sees the reason, through the extended operation and through a modify'
  assert_refused "$user" "$GUESSABLE_PASSWORD" 'too easy to guess'
  assert_refused "$user" 'Ngozi#4821' 'your name'
  assert_refused "$user" "$(generate_popular_password)" 'too popular'
  assert_exit_status 19 replace_password "$user" "$user" "$(generate_popular_password)"
  assert_output_contains 'too popular'
  assert_exit_status 19 replace_password "$user" "$user" '{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g='
  assert_counted 1 assert_accepted "$user" "$(generate_accepted_password)"
  assert_counted_once "$user"

  begin_step "a help desk's reset is enforced, and its adds are evaluated but not counted"
  assert_failure run_as helpdesk ldappasswd -s "$(generate_popular_password)" "$(format_dn "$user")"
  assert_output_contains 'too popular'
  assert_exit_status 19 add_entry helpdesk new1 "$GUESSABLE_PASSWORD"
  assert_output_contains 'too easy to guess'
  password=$(generate_popular_password)
  assert_counted 0 assert_success add_entry helpdesk new1 "$password"

  begin_step "a user who tries to change another's entry does not use up its attempts"
  for _ in {1..11}; do
    assert_failure run_as "$other_user" ldappasswd -s "$(generate_random_password)" "$(format_dn "$user")"
    assert_failure replace_password "$other_user" "$user" "$(generate_random_password)"
  done
  assert_counted 0 assert_exit_status 50 add_entry "$other_user" new2 "$(generate_random_password)"
  assert_counted_once "$user"
}
