#!/bin/bash
# lintian and rpmlint report nothing, and the translations are complete.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/harness/assert.sh
. tests/system/harness/assert.sh

lintian --allow-root --fail-on error,warning dist/*.deb
assert_success rpmlint --config packaging/rpm/rpmlint.toml packaging/rpm/pam_zipf.spec dist/*.rpm
assert_output_contains '0 errors, 0 warnings'

# Every package with a binary that embeds the guess model includes its credits.
for package in dist/*.deb; do
  assert_success dpkg-deb --contents "$package"
  assert_output_contains model-license
done
for package in dist/{pam_zipf,zipfd,zipf-{kerberos,openldap,389ds}}-[0-9]*.rpm; do
  assert_success rpm --query --package --licensefiles "$package"
  assert_output_contains model-license
done

packaging/po/update.sh --check
for translation in packaging/po/*.po; do
  msgcmp "$translation" packaging/po/pam_zipf.pot
done
