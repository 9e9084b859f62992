#!/bin/bash
# run.sh SECONDS [TARGET...]: fuzzes each target sequentially. Requires `cargo install --locked cargo-fuzz`.
set -euo pipefail
cd "$(dirname "$0")"

duration_seconds=$1
shift
# shellcheck disable=SC2046
[ $# -gt 0 ] || set -- $(cargo fuzz list)
for target; do
  mkdir -p "corpus/$target"
  fuzzer_arguments=("corpus/$target")
  [ ! -d "seeds/$target" ] || fuzzer_arguments+=("seeds/$target")
  [ ! -f "dictionaries/$target" ] || fuzzer_arguments+=("-dict=dictionaries/$target")
  # Stable Rust has no sanitizers. Overflow checks and debug assertions are enabled.
  cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- "${fuzzer_arguments[@]}" \
    -max_total_time="$duration_seconds" -timeout=25 -print_final_stats=1
done
