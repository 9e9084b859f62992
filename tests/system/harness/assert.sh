# shellcheck shell=bash
# Assertions for the system tests.
set -Eeuo pipefail
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

begin_step() { printf '\n## %s\n' "$*"; }

# Prints the message and a stack trace, and exits 1.
fail_test() {
  local frame_index=0
  echo "FAILED: $*" >&2
  while caller $frame_index >&2; do frame_index=$((frame_index + 1)); done
  exit 1
}

# assert_exit_status PATTERN COMMAND...: runs COMMAND in a subshell, and stores its standard output
# and standard error in $output.
assert_exit_status() {
  local expected_status=$1 actual_status=0
  shift
  output=$("$@" 2>&1) || actual_status=$?
  echo "$output"
  # shellcheck disable=SC2053
  [[ $actual_status == $expected_status ]] || fail_test "exit status $actual_status, expected $expected_status: $*"
}

assert_success() { assert_exit_status 0 "$@"; }
assert_failure() { assert_exit_status '[1-9]*' "$@"; }
assert_output_contains() { [[ $output == *"$1"* ]] || fail_test "output does not contain: $1"; }
assert_output_lacks() { [[ $output != *"$1"* ]] || fail_test "output contains: $1"; }
assert_equal() { [ "$1" = "$2" ] || fail_test "actual '$1', expected '$2'"; }

# Polls COMMAND until it succeeds. The limit of 600 attempts detects a hang; it is not a latency bound.
wait_until() {
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  fail_test "timed out waiting for: $*"
}
