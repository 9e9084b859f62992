#!/bin/bash
# Archives the sources with all dependencies vendored, so that a package builds offline.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=packaging/paths.sh
. packaging/paths.sh

if ! grep -qx "Version: *$version" packaging/rpm/pam_zipf.spec ||
  [[ $(head -n 1 packaging/debian/changelog) != *"($version)"* ]]; then
  echo "packaging/rpm/pam_zipf.spec and packaging/debian/changelog must have version $version" >&2
  exit 1
fi

mkdir -p "$build_directory/crates/.cargo"
vendor_arguments=()
if [ -z "${BINARIES:-}" ]; then
  if ! cmp -s Cargo.lock "$build_directory/crates/Cargo.lock"; then
    manifest=$PWD/Cargo.toml
    (cd "$build_directory" && cargo vendor --locked --versioned-dirs --respect-source-config --quiet \
      --manifest-path "$manifest" crates/vendor)
    cp Cargo.lock "$build_directory/crates"
  fi
  cp packaging/vendored.toml "$build_directory/crates/.cargo/config.toml"
  vendor_arguments=(-C "$build_directory/crates" .cargo vendor)
fi

tar --create --file "$tarball" --use-compress-program 'gzip -1' --format=posix --owner=0 --group=0 \
  --transform "s,^\(\./\)\?,$source_name/,S" --anchored --exclude ./target --exclude ./dist \
  --exclude ./.git --exclude ./.cargo --exclude ./vendor --exclude './fuzz/target' \
  --exclude ./fuzz/corpus --exclude ./fuzz/artifacts . "${vendor_arguments[@]}"
echo "$tarball"
