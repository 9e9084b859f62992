#!/bin/bash
# The three plug-ins, set up as documented, with Debian's servers and clients.
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

for scenario in kerberos openldap replicas 389ds removal; do
  "tests/system/directories/$scenario.sh"
done
