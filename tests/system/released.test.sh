#!/bin/bash
# A host and a fleet that the packages of 0.1.0 set up are intact after an upgrade, and the commands in
# the manual of 0.1.0 still work. ZIPF_RELEASED_BINARIES can name prebuilt binaries of that version.
set -euo pipefail

readonly RELEASED_COMMIT=73dda2fd0cf7e5bca1cdbc9f3f6e24fe5049221a
if [ -z "${ZIPF_BOOT_COUNT:-}" ]; then
  cd "$(dirname "$0")/../.."
  source_directory=$PWD/target/released/source released_directory=$PWD/target/released/0.1.0
  if [ ! -d "$released_directory" ]; then
    rm -rf "$source_directory" "$released_directory.new"
    mkdir -p "$source_directory" "$released_directory.new"
    git archive $RELEASED_COMMIT | tar --extract --directory "$source_directory"
    env -u MAKEFLAGS make -C "$source_directory" deb BINARIES="${ZIPF_RELEASED_BINARIES:-}"
    mv "$source_directory"/{dist,docs} "$released_directory.new"
    mv "$released_directory.new" "$released_directory"
    rm -rf "$source_directory"
  fi
  exec tests/system/harness/boot.sh "$0" "$released_directory"
fi
# shellcheck source=tests/system/harness/container.sh
. tests/system/harness/container.sh

readonly BANNED_PASSWORD='harbour quilt 71 maple' POPULAR_PASSWORD='velvet anchor tundra 58 lamp'
run_released_commands() { (cd 0.1.0 && run_doc_commands "$@"); }
get_counts() { zipfctl status --json | grep -E '^  "(choices|changes|repeats|generation|threshold)"'; }

# Installs 0.1.0, edits its settings, and adds a list.
install_released_packages() {
  install_packages ./0.1.0/dist/*.deb
  assert_equal "$(zipfctl --version)" 'zipfctl 0.1.0'
  sed -i 's|^#threshold = .*|threshold = "1/10"|; s/^#min_length = .*/min_length = 10/' /etc/zipf/zipfd.toml
  printf 'hash_memory_kib = 64\nhash_passes = 1\n' >>/etc/zipf/zipfd.toml
  systemctl restart zipfd
  zipfctl list add breach - <<<"$BANNED_PASSWORD"
}

# 300 acceptances set the limit at 30, which noise does not reach and POPULAR_PASSWORD exceeds.
submit_passwords() {
  local index
  for index in {1..300}; do echo "user$index:$(generate_random_password)"; done | zipfctl check --batch >/dev/null
  for index in {1..60}; do echo "fan$index:$POPULAR_PASSWORD"; done | zipfctl check --batch >/dev/null
}

upgrade_released_packages() {
  local checksums
  checksums=$(sha256sum /etc/zipf/zipfd.toml /var/lib/zipf-key/* /var/lib/zipf/lists/breach.list)
  install_packages -o Dpkg::Options::=--force-confold ./dist/libpam-zipf_*.deb ./dist/zipfd_*.deb
  sha256sum --check <<<"$checksums"
  [ "$(zipfctl --version)" != 'zipfctl 0.1.0' ] || fail_test 'the packages were not upgraded'
}

assert_refusals() {
  local accepted_password
  accepted_password=$(generate_accepted_password)
  assert_success run_passwd alice "$BANNED_PASSWORD" "$POPULAR_PASSWORD" "$accepted_password"
  assert_output_contains 'leaked or banned'
  assert_output_contains 'too popular'
  assert_password_stored alice "$accepted_password"
  assert_exit_status 1 zipfctl check --admin --user alice <<<'k7#Qz-9xw'
  assert_output_contains 'at least 10'
}

# run_console_commands PAGE: runs the page's `console` blocks, and checks each documented exit status.
run_console_commands() {
  local script
  script=$(sed -n 's/^\$ //p' "$1" | awk '{
    print; expected_status = sub(/.*# exits /, "") ? $0 : 0
    print "[ $? = " expected_status " ] || { echo command " NR " failed; exit 1; }" }')
  (cd "$(mktemp -d)" && bash -c "$script" >/dev/null) || fail_test "a command in $1 failed"
}

begin_step 'a host retains its counts, its list and its settings'
install_released_packages
add_user alice
submit_passwords
zipfctl rotate
zipfctl backup /root/released.tar
expected_counts=$(get_counts)
upgrade_released_packages
assert_equal "$(get_counts)" "$expected_counts"
assert_refusals

begin_step 'the backup of 0.1.0 restores'
zipfctl list remove breach
cp /root/released.tar /var/backups/zipf.tar
run_released_commands recovery Restore
assert_equal "$(get_counts)" "$expected_counts"
assert_refusals

begin_step 'the commands in the manual of 0.1.0'
for page in 0.1.0/docs/*.md; do run_console_commands "$page"; done
run_released_commands rollout Prometheus
for heading in 'Start the daemon again' 'Back up' Restore 'Forget old choices' 'A lost or stolen key, or a cloned image'; do
  run_released_commands recovery "$heading"
done
run_released_commands install 'The key as a systemd credential'
assert_change_succeeds alice
run_released_commands install 'Upgrade and remove'
rm -r /etc/systemd/system/zipfd.service.d

begin_step 'a fleet of 0.1.0'
install_packages postgresql
pg_ctlcluster "$(ls /etc/postgresql)" main restart
sed -i s/db.example.org/localhost/ 0.1.0/docs/fleet.md
install_released_packages
export PGPASSWORD='for this test' url=postgresql://zipf_owner@localhost/zipf
printf '%s\n' "$PGPASSWORD" "$PGPASSWORD" | run_released_commands fleet 'Set up the database'
# doctor warns of the cheap hash.
sed -i 's/^zipfctl doctor$/zipfctl status/' 0.1.0/docs/fleet.md
run_released_commands fleet 'Join a host' 2
submit_passwords
zipfctl backup /root/fleet-host.tar
expected_counts=$(get_counts)

begin_step 'the upgraded host uses its local sketch, and says why, until the schema is upgraded'
upgrade_released_packages
has_upgrade_hint() { zipfctl status | grep 'zipfctl fleet upgrade' || [ "${PIPESTATUS[1]}" = 0 ]; }
wait_until has_upgrade_hint
assert_success zipfctl fleet upgrade --url $url
wait_until zipfctl status
assert_equal "$(get_counts)" "$expected_counts"

begin_step "the fleet's counts apply without the host's"
stop_zipfd
zipfctl reset --keep-key --yes
systemctl start zipfd.socket
wait_until zipfctl status
assert_refusals

begin_step 'the host gets the policy through a bundle, with its key and its counts'
zipfctl fleet policy set - --url $url <<<'min_length = 14'
zipfctl fleet enroll web1 --url $url --bundle web1.bundle --new-password
assert_success zipfctl fleet join web1.bundle
assert_exit_status 1 zipfctl check --admin --user alice <<<'k7#Qz-9xw'
assert_output_contains 'at least 14'
assert_exit_status 1 zipfctl check --admin --user alice <<<"$POPULAR_PASSWORD"

begin_step "the owner's commands in the manual of 0.1.0"
stop_zipfd
run_released_commands fleet 'Look after it'
