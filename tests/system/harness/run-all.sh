#!/bin/bash
# Runs the named system tests, or all of them, and prints the log of each failure.
set -euo pipefail
cd "$(dirname "$0")/../../.."

tests=(tests/system/*.test.sh)
if [ $# -gt 0 ]; then
  tests=("${@/#/tests/system/}")
  tests=("${tests[@]/%/.test.sh}")
fi
mkdir -p target/system/logs
exit_status=0
for test in "${tests[@]}"; do
  log=target/system/logs/$(basename "$test" .test.sh).log
  SECONDS=0
  if "$test" >"$log" 2>&1 </dev/null; then
    echo "ok      $test (${SECONDS} s)"
  else
    tail -n 60 "$log"
    echo "FAILED  $test: the full output is in $log"
    exit_status=1
  fi
done
exit $exit_status
