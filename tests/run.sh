#!/bin/bash
# Runs the workspace's tests, including those marked #[ignore] whose precondition is met, and reports
# how many were skipped. With ZIPF_FORBID_SKIP=1, a skipped test is a failure.
set -euo pipefail

declare -A skip_reasons=()
[ "$(id -u)" = 0 ] || skip_reasons[requires_root]='not running as root'
[ -n "${ZIPF_CORPUS:-}" ] || skip_reasons[requires_corpus]='ZIPF_CORPUS is not set'

# count_tests FILTER...: prints the number of tests whose name contains any FILTER.
count_tests() {
  cargo test --workspace --locked --quiet --tests -- --list "$@" | awk '/: test$/ { count++ } END { print count + 0 }'
}

skip_arguments=()
for group in "${!skip_reasons[@]}"; do
  skip_arguments+=(--skip "$group")
done
exit_status=0
cargo test --workspace --locked --no-fail-fast -- --include-ignored "${skip_arguments[@]}" || exit_status=$?

skipped_count=0
for group in "${!skip_reasons[@]}"; do
  group_count=$(count_tests "$group")
  echo "SKIPPED: $group_count tests in the group $group (${skip_reasons[$group]})"
done
[ ${#skip_reasons[@]} = 0 ] || skipped_count=$(count_tests "${!skip_reasons[@]}")

if [ "$exit_status" != 0 ]; then
  echo "FAILED: cargo test exited with status $exit_status; $skipped_count tests skipped" >&2
  exit "$exit_status"
elif [ "$skipped_count" = 0 ]; then
  echo "PASSED: no tests skipped"
elif [ "${ZIPF_FORBID_SKIP:-}" = 1 ]; then
  echo "FAILED: $skipped_count tests skipped, and ZIPF_FORBID_SKIP=1" >&2
  exit 1
else
  echo "INCOMPLETE: $skipped_count tests skipped; the others passed"
fi
