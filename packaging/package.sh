#!/bin/bash
# Builds the `deb` or the `rpm` packages from the source tarball, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=packaging/paths.sh
. packaging/paths.sh

[ -z "${BINARIES:-}" ] || BINARIES=$(realpath "$BINARIES")
export CARGO_TARGET_DIR=$cargo_target_directory
unset PREFIX DESTDIR MAKEFLAGS
output_directory=$PWD/dist
mkdir -p "$output_directory"

# Exits if a named program is not in PATH. This replaces the build dependency checks of dpkg and rpm,
# which would reject a cargo installed by rustup.
require_programs() {
  for program; do
    command -v "$program" >/dev/null && continue
    echo "$program not found: docs/install.md lists the build dependencies" >&2
    exit 1
  done
}

build_deb() {
  require_programs dpkg-buildpackage dh msgfmt pkg-config
  rm -rf "$source_directory" "$build_directory"/*.{deb,changes,buildinfo}
  tar --extract --file "$tarball" --directory "$build_directory"
  cp -R "$source_directory/packaging/debian" "$source_directory"
  (cd "$source_directory" && dpkg-buildpackage --build=binary --no-sign --no-check-builddeps)
  mv "$build_directory"/*.deb "$output_directory"
}

build_rpm() {
  require_programs rpmbuild msgfmt pkg-config
  if command -v dpkg-buildflags >/dev/null; then
    # Debian's rpm sets no compiler flags. These harden the crates' C code, as in the deb.
    eval "$(DEB_BUILD_PATH=$source_directory DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=sh)"
  fi
  local selinux_flag=--without
  [ ! -e /usr/share/selinux/devel/Makefile ] || selinux_flag=--with
  rpmbuild -bb --nodeps "$selinux_flag" selinux --define "_topdir $build_directory/rpm" \
    --define "_dbpath $build_directory/rpm/db" --define "_sourcedir $build_directory" \
    --define "_builddir $build_directory" --define "_rpmdir $output_directory" \
    --define "packager $(sed -n 's/^Maintainer: //p' packaging/debian/control)" \
    --define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
    packaging/rpm/pam_zipf.spec
}

case ${1:-} in
  deb) build_deb ;;
  rpm) build_rpm ;;
  *) echo "usage: $0 deb|rpm" >&2 && exit 2 ;;
esac
