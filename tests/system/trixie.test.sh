#!/bin/bash
# The packages that this host builds pass protection.test.sh on Debian 13.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh"

assert_equal "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" trixie
exec tests/system/protection.test.sh
