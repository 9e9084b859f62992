# shellcheck shell=bash
# Like container.sh, with a Debian 13 root file system. The arguments of the `.` command are further
# paths, relative to the checkout, that are copied into the working directory under their base names.

if [ -z "${ZIPF_BOOT_COUNT:-}" ]; then
  set -e
  cd "$(dirname "$0")/../.." || exit
  export ZIPF_TEST_ROOT=$PWD/target/system/trixie
  tests/system/harness/make-trixie-root.sh "$ZIPF_TEST_ROOT"
  exec tests/system/harness/boot.sh "$0" "$@"
fi
# shellcheck source=tests/system/harness/container.sh
. tests/system/harness/container.sh
