#!/bin/bash
# Usage: fetch-package.sh DIRECTORY NAME...
# Downloads the named packages of packages.txt, verifies their checksums, and unpacks each into
# DIRECTORY/NAME. A package that is already unpacked at its pinned checksum is skipped.
set -euo pipefail

output_directory=${1:?usage: fetch-package.sh DIRECTORY NAME...}
shift
mkdir -p "$output_directory"

for name in "$@"; do
    if ! read -r _ client version checksum < <(grep "^$name " "$(dirname "$0")/packages.txt"); then
        echo "fetch-package.sh: packages.txt has no package named $name" >&2
        exit 1
    fi
    package_directory=$output_directory/$name
    [ ! -e "$package_directory/.$checksum" ] || continue

    rm -rf "$package_directory"
    mkdir -p "$package_directory/.download"
    case $client in
    npm) npm pack --silent --pack-destination "$package_directory/.download" "$name@$version" ;;
    pip) python3 -m pip download --quiet --disable-pip-version-check --no-deps \
        --dest "$package_directory/.download" "$name==$version" ;;
    esac >/dev/null
    archive=$(echo "$package_directory"/.download/*)
    sha256sum --check --quiet <<<"$checksum  $archive"
    case $archive in
    *.whl) python3 -m zipfile --extract "$archive" "$package_directory" ;;
    *) tar --extract --no-same-owner --strip-components 1 -f "$archive" -C "$package_directory" ;;
    esac
    rm -r "$package_directory/.download"
    touch "$package_directory/.$checksum"
done
