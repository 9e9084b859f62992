#!/bin/bash
# Build step of both packages, run in the extracted tarball. Writes to built/ the binaries, and the
# licences of the statically linked crates and of the embedded guess model.
set -euo pipefail

mkdir -p built
cp crates/zipf-strength/NOTICE built/model-license
if [ -z "${BINARIES:-}" ]; then
  cargo_arguments=(--frozen --package zipfd --package zipfctl --package pam_zipf --package=zipf-{kerberos,openldap,389ds})
  cargo build --release "${cargo_arguments[@]}"
  BINARIES=${CARGO_TARGET_DIR:-target}/release
  cargo tree "${cargo_arguments[@]}" --edges normal,no-proc-macro --prefix none --no-dedupe \
    --format '{p} {l}' | sort -u | while read -r crate version license; do
    crate_directory=vendor/$crate-${version#v}
    [ -d "$crate_directory" ] || continue
    printf '\n==== %s %s: %s\n\n' "$crate" "$version" "$license"
    find "$crate_directory" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' \
      -o -iname 'notice*' \) -print0 | sort -z | xargs -0 -r cat
  done >built/crate-licenses
else
  echo "This package contains prebuilt binaries; crate licences were not collected." >built/crate-licenses
fi
cp "$BINARIES"/{zipfd,zipfctl,libpam_zipf.so,libzipf_{kerberos,openldap,389ds}.so} built
