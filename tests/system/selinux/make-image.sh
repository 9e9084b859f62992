#!/bin/bash
# make-image.sh IMAGE PUBLIC_KEY: writes a labelled ext4 image of the running container, in which
# root logs in over SSH with PUBLIC_KEY.
set -euo pipefail

image=$1 public_key=$2
root=$(mktemp -d)
mount -t tmpfs -o mode=755 tmpfs "$root"
trap 'umount "$root"' EXIT

tar --create --one-file-system --directory / --exclude ./srv/test/dist --exclude ./boot \
  --exclude ./var/cache/apt --exclude ./var/lib/apt --exclude './var/log/journal/*' \
  --exclude ./usr/share/doc --exclude ./usr/share/xml . | tar --extract --directory "$root"
install -D -m 600 "$public_key" "$root/root/.ssh/authorized_keys"

# qemu's user-mode network forwards the SSH port to this address.
printf '[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n' >"$root/etc/systemd/network/guest.network"
systemctl --quiet --root "$root" enable systemd-networkd.service
# Periodic jobs would only consume emulated CPU time.
systemctl --quiet --root "$root" mask timers.target

rm -f "$root/.autorelabel"
setfiles -F -r "$root" /etc/selinux/default/contexts/files/file_contexts "$root"
mkfs.ext4 -q -d "$root" "$image" 2G
