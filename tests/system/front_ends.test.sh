#!/bin/bash
# Changes passwords through Debian's Samba AD and Heimdal, configured as documented. Each runs in a
# temporary overlay of a Debian root file system, in private namespaces. Requires root.
set -euo pipefail

cd "$(dirname "$0")/../.."
base_root=target/system/front-ends-root

if [[ ${1-} != --unshared ]]; then
  if [[ ! -d $base_root ]]; then
    packages=(samba samba-ad-provision samba-dsdb-modules samba-vfs-modules winbind heimdal-kdc
      heimdal-clients iproute2)
    rm -rf "$base_root.new"
    mkdir -p "$(dirname "$base_root")"
    mmdebstrap --quiet --variant=essential --include="${packages[*]}" \
      "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$base_root.new" ${ZIPF_MIRROR:+"$ZIPF_MIRROR"}
    mv "$base_root.new" "$base_root"
  fi
  for front_end in heimdal samba; do
    unshare --mount --net --uts --ipc --pid --fork --kill-child \
      tests/system/front_ends.test.sh --unshared "$front_end"
  done
  exit
fi

front_end=$2
overlay_directory=target/system/front-ends-overlay
root=$overlay_directory/root
mkdir -p "$overlay_directory"
mount -t tmpfs tmpfs "$overlay_directory"
mkdir "$overlay_directory"/{upper,work,root}
mount -t overlay overlay "$root" \
  -o "lowerdir=$base_root,upperdir=$overlay_directory/upper,workdir=$overlay_directory/work"
mount -t proc proc "$root/proc"
dpkg-deb --fsys-tarfile dist/zipfd_*.deb | tar --extract --directory "$root" ./usr/bin ./usr/sbin
cp -R --parents docs tests/system "$root"
# setsid detaches the terminal, so password prompts read standard input.
setsid --wait env -i PATH=/usr/sbin:/usr/bin chroot "$root" bash "tests/system/front_ends/$front_end.sh"
echo "ok: $front_end"
