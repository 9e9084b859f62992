#!/bin/bash
# Each message catalogue is valid and complete, and passwd prints its messages in that locale.
if [ -z "${ZIPF_BOOT_COUNT:-}" ]; then
  for translation in "$(dirname "$0")"/../../packaging/po/*.po; do
    msgfmt --check --output-file /dev/null "$translation" || exit
    msgcmp "$translation" "${translation%/*}/pam_zipf.pot" || exit
  done
fi
# shellcheck source=tests/system/harness/container.sh
. "$(dirname "$0")/harness/container.sh"

declare -rA EXPECTED_MESSAGES=(
  [de_DE]='Das Passwort ist zu kurz. Verwenden Sie mindestens 8 Zeichen.'
  [es_ES]='La contraseña es demasiado corta. Use al menos 8 caracteres.'
  [fr_FR]='Le mot de passe est trop court. Utilisez au moins 8 caractères.'
  [it_IT]='La password è troppo corta. Usare almeno 8 caratteri.'
  [ja_JP]='パスワードが短すぎます。8 文字以上にしてください。'
  [pl_PL]='Hasło jest za krótkie. Minimalna liczba znaków: 8.'
  [pt_BR]='A senha é muito curta. Use pelo menos 8 caracteres.'
  [tr_TR]='Parola çok kısa. En az 8 karakter kullanın.'
  [zh_CN]='密码太短。请至少使用 8 个字符。'
)

install_zipf
assert_equal "$(dpkg --listfiles libpam-zipf | grep -c '\.mo$')" ${#EXPECTED_MESSAGES[@]}

for locale in "${!EXPECTED_MESSAGES[@]}"; do
  begin_step "$locale"
  user=${locale,,}
  add_user "$user"
  localedef --inputfile "$locale" --charmap UTF-8 "$locale.UTF-8"
  # libpam translates the prompts too, so the answers are piped instead of matched to prompts.
  printf '%s\n' "${current_passwords[$user]}" tiny "$GUESSABLE_PASSWORD" 1qaz2wsx3edc >answers
  assert_exit_status 10 env "LANG=$locale.UTF-8" setpriv --reuid "$user" --regid "$user" --init-groups passwd <answers
  assert_output_contains "${EXPECTED_MESSAGES[$locale]}"
  assert_output_lacks 'The password'
  assert_output_lacks 'BAD PASSWORD'
  assert_password_unchanged "$user"
done
