#!/bin/bash
# make-trixie-root.sh DIRECTORY: creates the Debian 13 root file system, unless this version of the
# script has already created it. The tests that source trixie.sh run in an overlay of it.
set -euo pipefail

root=$1
! cmp -s "$0" "$root.stamp" || exit 0

installed_packages=(systemd systemd-sysv udev dbus libpam-systemd openssh-server sudo expect locales
  man-db procps jq cracklib-runtime wamerican
  ansible-core ansible-lint python3-apt git
  openscap-scanner ssg-debian ssg-debderived
  qemu-system-x86 linux-image-cloud-amd64 tiny-initramfs e2fsprogs
  make selinux-policy-default selinux-policy-dev setools auditd)
# These are only downloaded into apt's cache, for the tests to install: most modify the PAM stack.
cached_packages=(libpam-pwquality authselect systemd-homed login pamtester libfaketime
  slapd ldap-utils 389-ds-base krb5-kdc krb5-admin-server krb5-user postgresql openssl iproute2 acl)

rm -rf "$root" "$root.new" "$root.stamp"
mkdir -p "$(dirname "$root")"
mmdebstrap --variant=apt --include="${installed_packages[*]}" --skip=cleanup/apt \
  --dpkgopt=force-unsafe-io --aptopt='APT::Install-Recommends "false"' --aptopt='Dpkg::Use-Pty "false"' \
  --customize-hook="chroot \"\$1\" apt-get clean" \
  --customize-hook="chroot \"\$1\" apt-get --yes --download-only install ${cached_packages[*]}" \
  trixie "$root.new" ${ZIPF_MIRROR:+"$ZIPF_MIRROR"}
mv "$root.new" "$root"
cp "$0" "$root.stamp"
