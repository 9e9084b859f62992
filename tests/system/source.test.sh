#!/bin/bash
# A clone from a local git URL builds, installs, enforces the policy and uninstalls.
set -euo pipefail

if [ -z "${ZIPF_BOOT_COUNT:-}" ]; then
  cd "$(dirname "$0")/../.."
  # shellcheck source=packaging/paths.sh
  . packaging/paths.sh
  temp_directory=$(mktemp -d)
  trap 'rm -rf "$temp_directory"' EXIT
  git clone --quiet "file://$PWD" "$temp_directory/clone"
  if [ -z "${BINARIES:-}" ]; then
    # The clone reuses the dependencies that the package build compiled. It gets a copy of the target
    # directory, so that the next package build cannot reuse the clone's workspace artifacts.
    tar --extract --file "$tarball" --directory "$build_directory" "$source_name/vendor"
    mkdir "$temp_directory/.cargo"
    sed "s|\"vendor\"|\"$source_directory/vendor\"|" packaging/vendored.toml >"$temp_directory/.cargo/config.toml"
    cp -a "$cargo_target_directory" "$temp_directory/cargo"
    env -u BINARIES -u MAKEFLAGS CARGO_TARGET_DIR="$temp_directory/cargo" make -C "$temp_directory/clone"
    BINARIES=$temp_directory/cargo/release
  fi
  mkdir -p "$temp_directory/clone/target/release"
  cp "$BINARIES"/{zipfd,zipfctl,libpam_zipf.so,libzipf_{kerberos,openldap,389ds}.so} "$temp_directory/clone/target/release"
  tests/system/harness/boot.sh "$0" "$temp_directory/clone"
  exit
fi
# shellcheck source=tests/system/harness/container.sh
. tests/system/harness/container.sh

run_in_clone() { (cd clone && "$@"); }
list_installed_files() { find /etc /opt /usr -name '*zipf*' -not -type d | sort; }

install_packages make gettext
add_user alice
original_pam_hashes=$(hash_pam_files)

begin_step 'installation with DESTDIR and a custom PREFIX writes only below them'
run_in_clone make install DESTDIR=/tmp/stage PREFIX=/opt/zipf
assert_equal "$(list_installed_files)" ''
assert_equal "$(echo /tmp/stage/* /tmp/stage/opt/*)" '/tmp/stage/opt /tmp/stage/opt/zipf'
grep -x 'ExecStart=/opt/zipf/sbin/zipfd --config /opt/zipf/etc/zipf/zipfd.toml' \
  /tmp/stage/opt/zipf/lib/systemd/system/zipfd.service
run_in_clone make uninstall DESTDIR=/tmp/stage PREFIX=/opt/zipf
assert_equal "$(find /tmp/stage -type f)" /tmp/stage/opt/zipf/etc/zipf/zipfd.toml

begin_step 'the profile stays disabled by default, even when another package updates the stack'
run_in_clone make install
pam-auth-update --package
assert_equal "$(hash_pam_files)" "$original_pam_hashes"

begin_step "the documented steps protect passwd"
run_in_clone run_doc_commands install 'From source'
assert_policy_enforced alice

begin_step 'uninstall fails while a stack references the module, and retains the configuration'
pam-auth-update --enable zipf-login
grep -q pam_zipf /etc/pam.d/common-auth
assert_failure run_in_clone make uninstall
assert_output_contains 'still references pam_zipf.so'
/usr/local/share/zipf/configure-plugin enable 389ds
mkdir -p /etc/systemd/system/zipfd.service.d
ln -s /usr/local/share/zipf/fleet.conf /etc/systemd/system/zipfd.service.d/
run_in_clone run_doc_commands install Uninstall
assert_equal "$(find /etc/systemd/system/zipfd.* -not -type d)" ''
assert_equal "$(hash_pam_files)" "$original_pam_hashes"
assert_equal "$(list_installed_files)" /etc/zipf/zipfd.toml
assert_change_succeeds alice
