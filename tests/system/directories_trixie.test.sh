#!/bin/bash
# directories.test.sh on Debian 13: OpenLDAP 2.6, 389 Directory Server 3.1 and MIT Kerberos 1.21.
# shellcheck source=tests/system/harness/trixie.sh
. "$(dirname "$0")/harness/trixie.sh"

exec tests/system/directories.test.sh
