#!/bin/bash
# install.sh install|uninstall: installs or removes the binaries and their data files.
# Neither action modifies a PAM stack, an existing configuration or the state. Uninstalling also
# reverts configure-plugin, and removes the link to fleet.conf.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

action=${1:-}
: "${DESTDIR:=}" "${PREFIX:=/usr/local}" "${BINARIES:=${CARGO_TARGET_DIR:-target}/release}"
PREFIX=${PREFIX%/}
case $PREFIX in
  /usr | /usr/local)
    # libpam, pam-auth-update and gettext each search one fixed directory.
    for module in /usr/lib{64,/*,}/security/pam_unix.so /lib{64,/*,}/security/pam_unix.so; do
      [ ! -e "$module" ] || : "${PAMDIR:=${module%/*}}"
    done
    : "${PAMDIR:?pam_unix.so not found; set PAMDIR to the PAM module directory}" "${SYSCONFDIR:=/etc}"
    system_data_directory=/usr/share
    module_path=pam_zipf.so
    ;;
  *)
    : "${PAMDIR:=$PREFIX/lib/security}" "${SYSCONFDIR:=$PREFIX/etc}"
    system_data_directory=$PREFIX/share
    module_path=$PAMDIR/pam_zipf.so
    ;;
esac
: "${SBINDIR:=$PREFIX/sbin}" "${UNITDIR:=$PREFIX/lib/systemd/system}"
data_directory=$PREFIX/share
config_file=$SYSCONFDIR/zipf/zipfd.toml
plugins=(kerberos openldap 389ds)

# process_file MODE PATH COMMAND...: writes the output of COMMAND to PATH, or removes PATH on uninstall.
process_file() {
  local mode=$1 path=$DESTDIR$2
  shift 2
  if [ "$action" = uninstall ]; then
    rm -f "$path"
  else
    "$@" >"$temp_directory/file"
    mkdir -p "${path%/*}"
    # The rename is atomic, so a concurrent passwd never loads a partially written module.
    install -m "$mode" "$temp_directory/file" "$path.new"
    mv -f "$path.new" "$path"
  fi
}

# Prints the template $1 with @ZIPFD@, @ZIPFCTL@, @CONFIG@ and @MODULE@ substituted.
render_template() {
  local text config_option=
  [ "$SYSCONFDIR" = /etc ] || config_option=" --config $config_file"
  text=$(<"$1")
  text=${text//@ZIPFD@/"$SBINDIR/zipfd$config_option"}
  text=${text//@ZIPFCTL@/"$PREFIX/bin/zipfctl$config_option"}
  text=${text//@CONFIG@/"$config_file"}
  printf '%s\n' "${text//@MODULE@/"$module_path"}"
}

process_all_files() {
  process_file 755 "$SBINDIR/zipfd" cat "$BINARIES/zipfd"
  process_file 755 "$PREFIX/bin/zipfctl" cat "$BINARIES/zipfctl"
  process_file 755 "$PREFIX/bin/zipf-heimdal-check" cat zipfctl/heimdal/zipf-heimdal-check
  process_file 755 "$SBINDIR/zipf-authselect" render_template packaging/helpers/zipf-authselect
  process_file 755 "$PAMDIR/pam_zipf.so" cat "$BINARIES/libpam_zipf.so"
  process_file 644 "$UNITDIR/zipfd.service" render_template packaging/systemd/zipfd.service
  process_file 644 "$UNITDIR/zipfd.socket" cat packaging/systemd/zipfd.socket
  process_file 644 "$PREFIX/lib/sysusers.d/zipfd.conf" cat packaging/systemd/zipfd.sysusers
  process_file 644 "$data_directory/zipf/fleet.conf" cat packaging/systemd/fleet.conf
  process_file 755 "$data_directory/zipf/run-zipfd" render_template packaging/helpers/run-zipfd
  process_file 755 "$data_directory/zipf/configure-plugin" render_template packaging/helpers/configure-plugin
  process_file 755 "$data_directory/zipf/check-unused" cat packaging/helpers/check-unused
  process_file 755 "$data_directory/zipf/check-quality-module" cat packaging/helpers/check-quality-module
  process_file 644 "$data_directory/bash-completion/completions/zipfctl" "$BINARIES/zipfctl" generate completions bash
  process_file 644 "$data_directory/zsh/${ZSH_COMPLETION_DIRECTORY:-site-functions}/_zipfctl" "$BINARIES/zipfctl" generate completions zsh
  process_file 644 "$data_directory/fish/vendor_completions.d/zipfctl.fish" "$BINARIES/zipfctl" generate completions fish
  local file language plugin
  # The path has no architecture, because OpenLDAP 2.5 replicates it in a policy entry.
  for plugin in "${plugins[@]}"; do
    process_file 755 "$PREFIX/lib/zipf/libzipf_$plugin.so" cat "$BINARIES/libzipf_$plugin.so"
  done
  for file in packaging/pam-configs/*; do
    process_file 644 "$system_data_directory/pam-configs/${file##*/}" render_template "$file"
  done
  for file in grafana-dashboard.json prometheus-alerts.yml; do
    process_file 644 "$data_directory/zipf/monitoring/$file" cat "packaging/monitoring/$file"
  done
  for file in packaging/man/* "$temp_directory"/man/*; do
    process_file 644 "$data_directory/man/man${file##*.}/${file##*/}" cat "$file"
  done
  for file in packaging/po/*.po; do
    language=$(basename "$file" .po)
    process_file 644 "$system_data_directory/locale/$language/LC_MESSAGES/pam_zipf.mo" msgfmt --check-format -o - "$file"
  done
}

temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
shopt -s nullglob
case $action in
  install)
    for binary in "$BINARIES"/{zipfd,zipfctl,libpam_zipf.so,libzipf_{kerberos,openldap,389ds}.so}; do
      [ -e "$binary" ] || { echo "$binary is missing: run \`make\` first" >&2 && exit 1; }
    done
    command -v msgfmt >/dev/null || { echo "msgfmt is missing: install gettext" >&2 && exit 1; }
    "$BINARIES/zipfctl" generate man "$temp_directory/man"
    process_all_files
    mkdir -p "$DESTDIR$config_file.d"
    [ -e "$DESTDIR$config_file" ] || process_file 644 "$config_file" cat packaging/zipfd.toml
    ;;
  uninstall)
    packaging/helpers/check-unused "$DESTDIR"/etc/pam.d/*
    if [ -z "$DESTDIR" ] && [ -x "$data_directory/zipf/configure-plugin" ]; then
      for plugin in "${plugins[@]}"; do
        "$PREFIX/bin/zipfctl" doctor --check-unused "$plugin"
      done
      for plugin in "${plugins[@]}"; do
        "$data_directory/zipf/configure-plugin" disable "$plugin"
      done
    fi
    process_all_files
    fleet_link=$DESTDIR/etc/systemd/system/zipfd.service.d/fleet.conf
    [ -e "$fleet_link" ] || rm -f "$fleet_link"
    rm -f "$DESTDIR$data_directory"/man/man1/zipfctl{,-*}.1
    for directory in "$DESTDIR$data_directory"/zipf{/monitoring,} "$DESTDIR$PREFIX/lib/zipf" "$DESTDIR$config_file.d"; do
      [ ! -d "$directory" ] || rmdir --ignore-fail-on-non-empty "$directory"
    done
    for file in "$DESTDIR"/etc/pam.d/{common-password,system-auth}; do
      packaging/helpers/check-quality-module "$file"
    done
    ;;
  *) echo "usage: $0 install|uninstall" >&2 && exit 2 ;;
esac
