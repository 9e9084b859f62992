# shellcheck shell=bash disable=SC2034
# Paths of a package build. Source this file from the root of the source tree.

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
source_name=pam_zipf-$version
build_directory=$PWD/target/package
tarball=$build_directory/$source_name.tar.gz
# The deb and the RPM share both directories, so that most crates are compiled once.
source_directory=$build_directory/$source_name
cargo_target_directory=$build_directory/cargo
