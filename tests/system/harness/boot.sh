#!/bin/bash
# boot.sh TEST [PATH...]: runs TEST as root in a temporary overlay of the Debian root file system,
# booted with systemd in a private network namespace. The test starts in /srv/test, which has copies
# of dist/, docs/, the system tests and each PATH. If it exits 75, it is run again after a reboot.
# ZIPF_TEST_ROOT selects another root file system, and ZIPF_TEST_TIMEOUT_SECONDS the timeout of each boot.
set -euo pipefail

if [ -z "${ZIPF_PRIVATE_MOUNTS:-}" ]; then
  ZIPF_PRIVATE_MOUNTS=1 exec unshare --mount --propagation private "$0" "$@"
fi
checkout=$(realpath "$(dirname "$0")/../../..")
test=tests/system/$(basename "$1")
shift
base_root=$checkout/target/system/root
[ -d "$base_root" ] || { echo "$base_root is missing: run \`make test-system\`" >&2 && exit 1; }

# The overlay is in memory, and is discarded with this mount namespace.
mount -t tmpfs tmpfs /run
root=/run/zipf-test/root
mkdir -p /run/zipf-test/{root,changes,work}
mount -t overlay overlay "$root" \
  -o "lowerdir=${ZIPF_TEST_ROOT:-$base_root},upperdir=/run/zipf-test/changes,workdir=/run/zipf-test/work"
mkdir -p "$root/srv/test"
(cd "$checkout" && cp -R --parents dist docs tests/system packaging/selinux "$root/srv/test")
[ $# = 0 ] || cp -a "$@" "$root/srv/test"
echo box >"$root/etc/hostname"
printf '127.0.0.1 localhost box\n' >"$root/etc/hosts"
# Packages start their services, as on a real host.
rm -f "$root/usr/sbin/policy-rc.d"

# The container's systemd gets child cgroups of this process's cgroups.
cgroups=()
for mount_point in /sys/fs/cgroup{,/unified,/systemd}; do
  [ -e "$mount_point/cgroup.procs" ] || continue
  hierarchy=
  [ "${mount_point##*/}" != systemd ] || hierarchy=name=systemd
  cgroups+=("$mount_point$(sed -n "s/^[0-9]*:$hierarchy://p" /proc/self/cgroup)/zipf-test-$$")
done

run_in_container() {
  nsenter --target "$init_pid" --all --root --wd env -i -C /srv/test HOME=/root LANG=C.UTF-8 \
    PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

start_container() {
  (
    for group in "${cgroups[@]}"; do
      mkdir -p "$group"
      echo $BASHPID >"$group/cgroup.procs"
    done
    # Use the root file system's nspawn: installing it on the host would upgrade the host's systemd.
    LD_LIBRARY_PATH=$(echo "$base_root"/usr/lib/*/systemd) exec "$base_root/usr/bin/systemd-nspawn" \
      --directory "$root" --machine "box$$" --boot --register=no --keep-unit \
      --private-network --link-journal=no --resolv-conf=off --timezone=off --console=pipe
  ) </dev/null >/run/zipf-test/console 2>&1 &
  container_pid=$!
  for _ in {1..600}; do
    kill -0 "$container_pid" || break
    if init_pid=$(pgrep --parent "$container_pid" --exact systemd); then
      case $(run_in_container systemctl is-system-running 2>/dev/null) in running | degraded) return 0 ;; esac
    fi
    sleep 0.2
  done
  cat /run/zipf-test/console
  echo "the container did not finish booting" >&2
  exit 1
}

stop_container() {
  kill "$container_pid" 2>/dev/null || true
  wait "$container_pid" || true
  find "${cgroups[@]}" -depth -type d -delete || true
}

trap stop_container EXIT
for ((boot_count = 1; ; boot_count++)); do
  start_container
  exit_status=0
  run_in_container ZIPF_BOOT_COUNT=$boot_count timeout "${ZIPF_TEST_TIMEOUT_SECONDS:-900}" "$test" || exit_status=$?
  [ $exit_status = 75 ] || break
  stop_container
done
[ "$exit_status" = 0 ] || run_in_container journalctl --no-pager --lines 20 --unit 'zipfd.*'
exit "$exit_status"
