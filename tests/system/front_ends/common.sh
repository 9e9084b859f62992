# shellcheck shell=bash
# Helpers for the front end tests, which run in a chroot. Each test defines
# `change_password ACCOUNT CURRENT NEW`.
. tests/system/harness/assert.sh
. tests/system/harness/docs.sh
. tests/system/harness/passwords.sh

trap '[ $? = 0 ] || tail -n 20 /tmp/*.log >&2' EXIT

readonly INITIAL_PASSWORD=First.pw1
declare -A current_passwords

is_port_listening() { [[ -n $(ss --no-header --listening --tcp --udp "sport = $1") ]]; }
assert_file_matches() { grep -q "$2" "$1" || fail_test "$1 has no match for: $2"; }

# assert_accepted ACCOUNT PASSWORD
assert_accepted() {
  assert_success change_password "$1" "${current_passwords[$1]-$INITIAL_PASSWORD}" "$2"
  current_passwords[$1]=$2
}

# assert_refused ACCOUNT PASSWORD PATTERN: the message to the user must match PATTERN.
assert_refused() {
  assert_failure change_password "$1" "${current_passwords[$1]-$INITIAL_PASSWORD}" "$2"
  assert_file_matches <(echo "$output") "$3"
}

# assert_becomes_popular PATTERN: the accounts u1 to u10 submit one password. The first is accepted,
# and the last is refused with a message that matches PATTERN.
assert_becomes_popular() {
  local password account
  password=$(generate_accepted_password)
  assert_accepted u1 "$password"
  for account in u{2..9}; do
    assert_exit_status '*' change_password "$account" $INITIAL_PASSWORD "$password"
  done
  assert_refused u10 "$password" "$1"
  assert_file_matches /tmp/zipfd.log 'u10.*popular\|popular.*u10'
}

start_zipfd() {
  mkdir -p /run/zipf
  zipfd 2>/tmp/zipfd.log &
  zipfd_pid=$!
  wait_until zipfctl status
}

stop_zipfd() {
  kill "$zipfd_pid"
  wait "$zipfd_pid"
}

ip link set lo up
echo dc1 >/proc/sys/kernel/hostname
echo "127.0.0.1 dc1.example.org dc1 localhost" >/etc/hosts
echo "nameserver 127.0.0.1" >/etc/resolv.conf
