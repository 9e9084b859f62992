#!/bin/bash
# The tests that use SQLite pass against the system's library, which the Debian package links and
# which is older than the copy that rusqlite bundles. This test compiles, and runs on the host.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/harness/assert.sh
. tests/system/harness/assert.sh

# The variable that packaging/debian/rules sets. A separate directory preserves the bundled build.
export LIBSQLITE3_SYS_USE_PKG_CONFIG=1 CARGO_TARGET_DIR=$PWD/target/system/sqlite
unset ZIPF_BINARIES

begin_step "the programs link the system's SQLite, $(pkg-config --modversion sqlite3)"
cargo build --locked --workspace
for program in zipfd zipfctl; do
  assert_success ldd "$CARGO_TARGET_DIR/debug/$program"
  assert_output_contains libsqlite3.so
done

begin_step "the programs' unit tests, and the integration tests of the state"
cargo test --locked --workspace --no-fail-fast --bins \
  --test formats --test guarantees --test maintenance --test operations --test storage_faults -- --include-ignored
