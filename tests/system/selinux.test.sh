#!/bin/bash
# Boots Debian 13 under qemu with SELinux enforcing and the zipf policy module, and runs
# selinux/guest.sh in it. qemu emulates the CPU, so the host needs no virtualization support.
export ZIPF_TEST_TIMEOUT_SECONDS=3600
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh"

readonly GUEST_SSH_PORT=2222

run_in_guest() {
  ssh -p $GUEST_SSH_PORT -o StrictHostKeyChecking=no -o BatchMode=yes -o ConnectTimeout=60 root@127.0.0.1 "$@"
}

begin_step 'install the packages and the policy module'
install_packages libpam-pwquality
install_zipf
make -C packaging/selinux -f /usr/share/selinux/devel/Makefile zipf.pp
make -C tests/system/selinux -f /usr/share/selinux/devel/Makefile su_fixture.pp
semodule --noreload --store default --install packaging/selinux/zipf.pp --install tests/system/selinux/su_fixture.pp

begin_step 'boot the guest'
mkdir -p ~/.ssh
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
tests/system/selinux/make-image.sh /srv/guest.img ~/.ssh/id_ed25519.pub
# The kernel has NVMe and ext4 built in, so it needs no initramfs. A panic terminates qemu.
qemu-system-x86_64 -accel tcg -m 1024 -nodefaults -no-reboot -display none -serial file:/srv/console.log \
  -drive id=disk,file=/srv/guest.img,format=raw,if=none,cache=unsafe -device nvme,drive=disk,serial=guest \
  -nic user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:$GUEST_SSH_PORT-:22 \
  -device virtio-rng-pci -kernel /boot/vmlinuz-* -daemonize -pidfile /run/qemu.pid \
  -append 'root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 security=selinux enforcing=1'
SECONDS=0
until run_in_guest true 2>/dev/null; do
  if [ ! -e /run/qemu.pid ] || ((SECONDS > 900)); then
    fail_test "the guest's sshd did not respond after $SECONDS s: $(tail -n 40 /srv/console.log)"
  fi
  sleep 5
done

run_in_guest 'cd /srv/test && ZIPF_BOOT_COUNT=1 LANG=C.UTF-8 tests/system/selinux/guest.sh' || {
  run_in_guest 'journalctl --no-pager --lines 20 --unit zipfd; grep -E "avc:.*zipf" /var/log/audit/audit.log | tail'
  fail_test 'selinux/guest.sh failed'
}
