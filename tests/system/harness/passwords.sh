# shellcheck shell=bash
# Password generators for the system tests.

# shellcheck disable=SC2034
readonly GUESSABLE_PASSWORD='Password2024!'

generate_base64() { head -c 6 /dev/urandom | base64; }

# Prints a password with four character classes, and with no fixed substring that pam_passwdqc would
# find in the previous password.
generate_random_password() { echo "k7$(generate_base64)-$(generate_base64)Q$(generate_base64)"; }

# Prints about 26 random letters.
generate_lowercase_password() { head -c 20 /dev/urandom | base32 | tr --delete '[:digit:]' | tr '[:upper:]' '[:lower:]'; }

# generate_accepted_password [GENERATOR]: prints a password from GENERATOR that the daemon does not
# refuse. Sketch noise makes some unused passwords popular; `check --admin` detects that without counting.
# shellcheck disable=SC2120
generate_accepted_password() {
  local password exit_status
  for _ in {1..20}; do
    password=$("${1:-generate_random_password}")
    # CrackLib refuses about 1 random password in 500 as systematic.
    ! command -v cracklib-check >/dev/null || [[ $(cracklib-check <<<"$password") != *systematic* ]] || continue
    exit_status=0
    zipfctl check --admin --user nobody <<<"$password" >/dev/null 2>&1 || exit_status=$?
    [ $exit_status = 1 ] || break
  done
  echo "$password"
}

# Prints a password that passes the stateless rules, after submitting it for 10 accounts. That exceeds
# both noise floors, with one generation or two.
generate_popular_password() {
  local password account_index
  password=$(generate_accepted_password)
  for account_index in {1..10}; do
    echo "earlier$account_index$RANDOM:$password"
  done | zipfctl check --batch >/dev/null
  echo "$password"
}
