# shellcheck shell=bash
# Runs the `sh` blocks of the documentation.

# extract_doc_commands PAGE HEADING [N]: prints the `sh` blocks under HEADING in docs/PAGE.md, or only the Nth.
extract_doc_commands() {
  awk -v heading="$2" -v selected_index="${3:-0}" '
    /^ *```/ {
      in_block = !in_block
      is_selected = in_section && /```sh/ && (++block_index == selected_index || !selected_index)
      next
    }
    !in_block && /^#+ / { sub(/^#+ /, ""); in_section = $0 == heading }
    in_block && is_selected' "docs/$1.md" | grep '' || fail_test "docs/$1.md has no sh block under: $2"
}

# run_doc_commands PAGE HEADING [N]: runs those blocks, and fails at the first command that fails.
# setsid detaches the terminal, so password prompts read standard input.
run_doc_commands() {
  local commands
  commands=$(extract_doc_commands "$@") || return
  setsid --wait bash -euxo pipefail -c "$commands"
}

# paste_doc_commands PAGE HEADING [N]: runs them as an interactive shell does, continuing after a failure.
paste_doc_commands() {
  local commands
  commands=$(extract_doc_commands "$@") || exit
  setsid --wait bash -xc "$commands"
}
