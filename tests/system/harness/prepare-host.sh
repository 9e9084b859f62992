#!/bin/bash
# Installs missing build tools, and creates the Debian root file system if make-root.sh has changed.
# Packages that would modify the host's PAM stack, accounts or services are installed only there.
set -euo pipefail
cd "$(dirname "$0")/../../.."

[ "$(id -u)" = 0 ] || { echo "the system tests boot containers, which requires root" >&2 && exit 1; }

missing_packages=()
for package in build-essential debhelper gettext git libsqlite3-dev lintian mmdebstrap pkgconf rpm rpmlint; do
  [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
    missing_packages+=("$package")
done
if [ ${#missing_packages[@]} -gt 0 ]; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing_packages[@]}"
fi

root_script=tests/system/harness/make-root.sh
if ! cmp -s "$root_script" target/system/make-root.stamp; then
  "$root_script" "$PWD/target/system/root"
  cp "$root_script" target/system/make-root.stamp
fi
