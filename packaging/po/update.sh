#!/bin/bash
# Regenerates pam_zipf.pot from the Rust sources, and merges it into each translation.
# With --check, only fails if the template is out of date.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Prints the string literals in the get_message_template functions of the file $1.
extract_template_literals() { sed -n '/pub fn get_message_template/,/^    }/p' "$1" | grep -o '".*"'; }

print_template() {
  cat <<'END'
# Messages of pam_zipf. In a translation, keep each %s and %u.
msgid ""
msgstr ""
"Project-Id-Version: pam_zipf\n"
"MIME-Version: 1.0\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Content-Transfer-Encoding: 8bit\n"
END
  {
    grep -v '^ *//' pam_zipf/src/messages.rs | grep -o '".*"'
    extract_template_literals crates/zipf-proto/src/verdict.rs
    # The first two literals are the prefix and the suffix that format_message! adds to each other one.
    extract_template_literals crates/zipf-proto/src/pattern.rs |
      awk -F '"' 'NR == 1 { prefix = $2 } NR == 2 { suffix = $2 } NR > 2 { print FS prefix $2 suffix FS }'
  } | sed -e 's/.*/msgid &\nmsgstr ""/' -e '/%/s/^/#, c-format\n/' -e 's/^/\n/'
}

pot=packaging/po/pam_zipf.pot
if [ "${1:-}" = --check ]; then
  print_template | diff "$pot" -
else
  print_template >"$pot"
  for translation in packaging/po/*.po; do
    msgmerge --quiet --update --backup=none --no-wrap --no-fuzzy-matching "$translation" "$pot"
  done
fi
