# shellcheck shell=bash
# Re-executes the test that sources this file inside a booted container, and defines its helpers.

[ -n "${ZIPF_BOOT_COUNT:-}" ] || exec "$(dirname "$0")/harness/boot.sh" "$0"
# shellcheck source=tests/system/harness/assert.sh
. tests/system/harness/assert.sh
# shellcheck source=tests/system/harness/docs.sh
. tests/system/harness/docs.sh
# shellcheck source=tests/system/harness/passwords.sh
. tests/system/harness/passwords.sh

# The exit status that makes boot.sh reboot the container and run the test again.
# shellcheck disable=SC2034
readonly EXIT_REBOOT=75

install_packages() { apt-get install --yes --quiet "$@"; }
install_zipf() { install_packages ./dist/libpam-zipf_*.deb ./dist/zipfd_*.deb; }
stop_zipfd() { systemctl stop zipfd.socket zipfd.service; }
hash_pam_files() { sha256sum /etc/pam.d/common-{account,auth,password,session,session-noninteractive}; }

# upgrade_packages VERSION: installs the packages in dist/ under the version number VERSION.
upgrade_packages() {
  local package package_directory
  package_directory=$(mktemp -d)
  for package in libpam-zipf zipfd; do
    dpkg-deb --raw-extract dist/${package}_*.deb "$package_directory/$package"
    sed -i "s/^Version: .*/Version: $1/; s/zipfd (= [^)]*)/zipfd (= $1)/" "$package_directory/$package/DEBIAN/control"
    dpkg-deb -Znone --build "$package_directory/$package"
  done
  install_packages "$package_directory"/*.deb
}

# get_status_field KEY: prints a top-level integer of `zipfctl status --json`.
get_status_field() { zipfctl status --json | sed -n "s/^  \"$1\": \([0-9]*\),\?$/\1/p"; }

# The current password of each user that add_user created.
declare -A current_passwords

add_user() {
  useradd --create-home "$1"
  current_passwords[$1]=$(generate_random_password)
  chpasswd -c SHA512 <<<"$1:${current_passwords[$1]}"
}

# assert_password_stored USER PASSWORD: checks /etc/shadow, and updates current_passwords.
assert_password_stored() {
  perl -e 'my $hash = (getpwnam shift)[1]; exit(crypt(shift, $hash) ne $hash)' "$1" "$2" ||
    fail_test "the shadow entry of $1 does not match the password $2"
  current_passwords[$1]=$2
}

assert_password_unchanged() { assert_password_stored "$1" "${current_passwords[$1]}"; }

# run_passwd USER NEW...: runs passwd as USER, and enters the next NEW at each prompt for a new password.
run_passwd() {
  tests/system/harness/answer-prompts.exp "${current_passwords[$1]}" "${@:2}" -- \
    setpriv --reuid "$1" --regid "$1" --init-groups passwd
}

# run_ssh_login USER NEW...: logs in over SSH, and answers prompts as run_passwd does.
run_ssh_login() {
  tests/system/harness/answer-prompts.exp "${current_passwords[$1]}" "${@:2}" -- \
    ssh -tt -o StrictHostKeyChecking=no -o NumberOfPasswordPrompts=1 "$1@127.0.0.1" echo logged in
}

# run_expired_login USER NEW...: expires the local password of USER, then calls run_ssh_login.
run_expired_login() {
  chage --lastday 0 "$1"
  run_ssh_login "$@"
}

assert_change_succeeds() {
  local password
  password=$(generate_accepted_password)
  assert_success run_passwd "$1" "$password"
  assert_password_stored "$1" "$password"
}

# Asserts that passwd refuses a guessable and a popular password, and stores the third one.
# Requires pam_zipf to be first in the stack, with retry=3.
assert_policy_enforced() {
  local accepted_password
  accepted_password=$(generate_accepted_password)
  assert_success run_passwd "$1" "$GUESSABLE_PASSWORD" "$(generate_popular_password)" "$accepted_password"
  assert_output_contains 'too easy to guess'
  assert_output_contains 'too popular'
  assert_password_stored "$1" "$accepted_password"
}
