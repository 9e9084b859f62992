#!/bin/bash
# unpack.sh PACKAGE...: extracts Debian packages and their missing dependencies into $ZIPF_PEERS.
# Installing them would add accounts and services, or rewrite the host's PAM stack.
set -euo pipefail

output_directory=${ZIPF_PEERS:?must be set; the Makefile exports it}
apt_directory=$output_directory/.apt
stamp_file=$apt_directory/$(printf %s "$*" | cksum | tr ' ' -)
[ ! -e "$stamp_file" ] || exit 0

mkdir -p "$apt_directory/lists/partial" "$apt_directory/cache/archives/partial"
apt=(apt-get -qq -o "Dir::State::Lists=$apt_directory/lists" -o "Dir::Cache=$apt_directory/cache"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
"${apt[@]}" update
mapfile -t dependencies < <("${apt[@]}" --simulate --no-install-recommends install "$@" |
    awk '$1 == "Inst" { print $2 }')

cd "$apt_directory"
"${apt[@]}" download "$@" "${dependencies[@]}"
for package in ./*.deb; do
    dpkg-deb --extract "$package" "$output_directory"
    rm "$package"
done
touch "$stamp_file"
