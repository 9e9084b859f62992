#!/bin/bash
# The fleet's tests pass on the oldest and the newest supported PostgreSQL, from conda-forge. `make test`
# runs them on Debian's. Arguments are passed to the test programs, as filters.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v micromamba >/dev/null; then
  echo 'SKIPPED: micromamba is required to install PostgreSQL 13 and 18' >&2
  [ "${ZIPF_FORBID_SKIP:-}" != 1 ]
  exit
fi

export ZIPF_PEERS=${ZIPF_PEERS:-$PWD/target/peers}
PATH+=:$ZIPF_PEERS/usr/bin
make --quiet postgres promtool
cargo build --workspace --locked
for version in ${ZIPF_POSTGRES_VERSIONS:-13 18}; do
  prefix=$PWD/target/postgres-$version
  [ -x "$prefix/bin/postgres" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "postgresql=$version"
  "$prefix/bin/postgres" --version
  ZIPF_POSTGRES_BIN=$prefix/bin cargo test --workspace --locked --no-fail-fast --test 'fleet*' -- "$@"
done
