#!/bin/bash
# make-root.sh DIRECTORY: creates the Debian root file system that boot.sh overlays for each test.
set -euo pipefail

root=$1
# The packages under test are built on this host, so the root is of the same release.
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
installed_packages=(systemd systemd-sysv systemd-container dbus libpam-systemd openssh-server
  expect locales man-db procps)
# The container has no network, so packages that tests install are downloaded into apt's cache.
cached_packages=(libpam-pwquality cracklib-runtime wamerican libpam-passwdqc libpam-krb5 krb5-kdc
  krb5-admin-server krb5-user rpm make gettext selinux-policy-dev selinux-policy-default postgresql
  setools ca-certificates iproute2 samba smbclient sudo pamtester libfaketime
  slapd ldap-utils 389-ds-base)

rm -rf "$root" "$root.new"
mkdir -p "$(dirname "$root")"
mmdebstrap --variant=apt --include="${installed_packages[*]}" --skip=cleanup/apt \
  --dpkgopt=force-unsafe-io --aptopt='APT::Install-Recommends "false"' --aptopt='Dpkg::Use-Pty "false"' \
  --customize-hook="chroot \"\$1\" apt-get --yes --download-only install ${cached_packages[*]}" \
  "$suite" "$root.new" ${ZIPF_MIRROR:+"$ZIPF_MIRROR"}

# Debian 11's Linux-PAM 1.4, the oldest supported version, for pam_1_4.test.sh.
# Debian 12's libcrypt1 conflicts with it, so that is downgraded too.
apt_directory=$(mktemp -d)
trap 'rm -rf "$apt_directory"' EXIT
mkdir -p "$apt_directory/lists/partial" "$root.new/srv/pam-1.4"
echo "deb ${ZIPF_BULLSEYE_MIRROR:-${ZIPF_MIRROR:-http://deb.debian.org/debian}} bullseye main" >"$apt_directory/sources.list"
apt_command=(apt-get -qq -o "Dir::State::Lists=$apt_directory/lists" -o "Dir::Cache=$apt_directory"
  -o "Dir::Etc::SourceList=$apt_directory/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root)
"${apt_command[@]}" update
(cd "$root.new/srv/pam-1.4" && "${apt_command[@]}" download {libcrypt1,libpam{0g,-modules,-modules-bin,-runtime}}/bullseye)

mv "$root.new" "$root"
