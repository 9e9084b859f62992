# shellcheck shell=bash
# Starts PostgreSQL with the name and the address in docs/fleet.md, on the container's loopback, and
# creates the fleet as documented.

control_server() { pg_ctlcluster "$(ls /etc/postgresql)" main "$1"; }
assert_fleet_up() { zipfctl status --prometheus | grep -Fx "zipf_fleet_up $1"; }

create_fleet() {
  printf '%s\n' "$PGPASSWORD" "$PGPASSWORD" | run_doc_commands fleet 'Set up the database'
}

export PGPASSWORD='for this test' url=postgresql://zipf_owner@db.example.org/zipf

begin_step 'a database server'
install_packages postgresql ca-certificates iproute2 openssl
ip address add 192.0.2.1/32 dev lo
echo '192.0.2.1 db.example.org' >>/etc/hosts
server_config_directory=/etc/postgresql/$(ls /etc/postgresql)/main
ca_file=/usr/local/share/ca-certificates/test.crt
create_certificate() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@"; }
create_certificate -subj /CN=authority -keyout authority.key -out $ca_file
create_certificate -subj /CN=db -CA $ca_file -CAkey authority.key -keyout "$server_config_directory/db.key" -out "$server_config_directory/db.crt" \
  -addext subjectAltName=DNS:db.example.org -addext basicConstraints=CA:FALSE
update-ca-certificates
chown postgres "$server_config_directory/db.key"
printf '%s\n' "listen_addresses = '*'" "ssl_cert_file = '$server_config_directory/db.crt'" \
  "ssl_key_file = '$server_config_directory/db.key'" >"$server_config_directory/conf.d/test.conf"
grep -o 'hostssl[^`]*' docs/fleet.md >>"$server_config_directory/pg_hba.conf"
control_server restart
