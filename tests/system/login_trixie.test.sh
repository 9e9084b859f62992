#!/bin/bash
# login.test.sh passes on Debian 13, which has OpenSSH 10 and util-linux's login.
export ZIPF_TEST_TIMEOUT_SECONDS=1800
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh"

assert_equal "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" trixie
exec tests/system/login.test.sh
