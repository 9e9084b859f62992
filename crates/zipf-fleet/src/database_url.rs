//! A database URL: its servers, and the TLS requirement of each.

use crate::error::{FleetError, describe_error};
use percent_encoding::{
    AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode, utf8_percent_encode,
};
use std::ffi::OsString;
use std::net::IpAddr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

/// It does not implement `Debug`, because it may contain a password.
#[derive(Clone)]
pub struct DatabaseUrl {
    text: String,
    /// One configuration for each server in the URL.
    pub(crate) servers: Vec<Config>,
    pub tls_files: TlsFiles,
    /// False if `sslmode` accepts a certificate in `sslrootcert` for any server name.
    pub(crate) requires_pinned_name: bool,
}

#[derive(Clone, Default)]
pub struct TlsFiles {
    /// `sslrootcert`, which replaces the system's CA certificates.
    pub ca_file: Option<PathBuf>,
    /// `sslcert` and `sslkey`.
    pub client_identity: Option<(PathBuf, PathBuf)>,
}

/// The bytes of a path that a URL's parameter must encode.
const PATH_ENCODE_SET: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The parts of a URL, still percent-encoded.
struct UrlParts<'a> {
    /// `user:password@`, or empty.
    user_info: &'a str,
    /// `host:port,host:port/database`.
    location: &'a str,
    parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> UrlParts<'a> {
    fn from_text(url: &'a str) -> Result<Self, FleetError> {
        let (_, rest) = url
            .split_once("://")
            .ok_or(FleetError::Url("it must start with postgresql://".into()))?;
        let (user_info, rest) = rest.split_at(rest.find('@').map_or(0, |offset| offset + 1));
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let parameters = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
        Ok(Self { user_info, location, parameters })
    }

    /// Removes every occurrence of `name`, and returns the last value.
    fn remove_parameter(&mut self, name: &str) -> Option<&'a str> {
        self.parameters.extract_if(.., |(key, _)| *key == name).last().map(|(_, value)| value)
    }

    fn to_text(&self) -> String {
        let pairs =
            Vec::from_iter(self.parameters.iter().map(|(key, value)| format!("{key}={value}")));
        let separator = if pairs.is_empty() { "" } else { "?" };
        format!("postgresql://{}{}{separator}{}", self.user_info, self.location, pairs.join("&"))
    }
}

impl DatabaseUrl {
    /// Parses `url`. `default_password` applies if the URL has none. No error quotes the URL.
    pub fn parse(url: &str, default_password: Option<&[u8]>) -> Result<Self, FleetError> {
        // The driver supports neither the TLS files nor the verifying values of `sslmode`.
        let mut parts = UrlParts::from_text(url)?;
        let ssl_mode = parts.remove_parameter("sslmode");
        let requires_tls = match ssl_mode {
            None | Some("prefer" | "allow") => None,
            Some("disable") => Some(false),
            Some("require" | "verify-ca" | "verify-full") => Some(true),
            Some(_) => {
                return Err(FleetError::Url("sslmode must be verify-full or disable".into()));
            }
        };
        let [ca_file, certificate_file, key_file] =
            ["sslrootcert", "sslcert", "sslkey"].map(|name| {
                let path = parts.remove_parameter(name).filter(|&path| path != "system");
                path.map(|path| {
                    PathBuf::from(OsString::from_vec(percent_decode_str(path).collect()))
                })
            });
        if certificate_file.is_some() != key_file.is_some() {
            return Err(FleetError::Url("sslcert and sslkey must be given together".into()));
        }
        let tls_files = TlsFiles { ca_file, client_identity: certificate_file.zip(key_file) };
        // A client certificate is useless without TLS, so it is used even for a local server.
        let requires_tls = requires_tls.or(tls_files.client_identity.is_some().then_some(true));

        let mut config: Config =
            parts.to_text().parse().map_err(|error| FleetError::Url(describe_error(&error)))?;
        if let (None, Some(password)) = (config.get_password(), default_password) {
            config.password(password);
        }
        let indices = 0..config.get_hosts().len();
        let servers =
            Vec::from_iter(indices.map(|index| build_server_config(&config, index, requires_tls)));
        if servers.is_empty() {
            return Err(FleetError::Url("it names no server".into()));
        }
        Ok(Self {
            text: url.into(),
            servers,
            tls_files,
            requires_pinned_name: !matches!(ssl_mode, Some("require" | "verify-ca")),
        })
    }

    pub fn has_password(&self) -> bool {
        self.get_password().is_some()
    }

    pub(crate) fn get_password(&self) -> Option<&[u8]> {
        self.servers[0].get_password()
    }

    pub(crate) fn requires_tls(&self) -> bool {
        self.servers.iter().any(|server| server.get_ssl_mode() == SslMode::Require)
    }

    /// Returns the URL with `files` instead of its own TLS files.
    pub fn format_with_tls_files(&self, files: &TlsFiles) -> String {
        let mut parts = UrlParts::from_text(&self.text).expect("`parse` accepted the text");
        let (certificate_file, key_file) = files.client_identity.clone().unzip();
        let encoded = [
            ("sslrootcert", files.ca_file.clone()),
            ("sslcert", certificate_file),
            ("sslkey", key_file),
        ]
        .map(|(name, path)| {
            (
                name,
                path.map(|path| {
                    percent_encode(path.as_os_str().as_bytes(), PATH_ENCODE_SET).to_string()
                }),
            )
        });
        for (name, path) in &encoded {
            parts.remove_parameter(name);
            parts.parameters.extend(path.as_deref().map(|path| (*name, path)));
        }
        parts.to_text()
    }

    /// Returns the URL with any password removed from its user part and its parameters.
    pub fn format_without_password(&self) -> String {
        let mut parts = UrlParts::from_text(&self.text).expect("`parse` accepted the text");
        // The driver percent-decodes the name of a parameter.
        parts.parameters.retain(|(key, _)| percent_decode_str(key).ne(*b"password"));
        let user = parts.user_info.split_once(':').map(|(user, _)| format!("{user}@"));
        UrlParts { user_info: user.as_deref().unwrap_or(parts.user_info), ..parts }.to_text()
    }

    /// Returns a URL with the same servers and parameters, for another role. It omits the client
    /// certificate, which belongs to this URL's role.
    pub fn format_for_role(
        &self,
        role: &str,
        password: Option<&str>,
        database: &str,
    ) -> Result<String, FleetError> {
        let UrlParts { location, mut parameters, .. } = UrlParts::from_text(&self.text)?;
        parameters
            .retain(|(key, _)| !["user", "password", "dbname", "sslcert", "sslkey"].contains(key));
        let role = utf8_percent_encode(role, PATH_ENCODE_SET);
        let servers = location.split('/').next().unwrap_or_default();
        let location = &format!("{servers}/{}", utf8_percent_encode(database, NON_ALPHANUMERIC));
        let user_info =
            &password.map_or(format!("{role}@"), |password| format!("{role}:{password}@"));
        Ok(UrlParts { user_info, location, parameters }.to_text())
    }
}

/// Returns the configuration of the server at `index`. Separate configurations let all servers be
/// tried concurrently, and let a remote server require TLS although a local one does not.
fn build_server_config(config: &Config, index: usize, requires_tls: Option<bool>) -> Config {
    let mut server = Config::new();
    let host_address = config.get_hostaddrs().get(index).copied();
    let requires_tls = match &config.get_hosts()[index] {
        Host::Unix(directory) => {
            server.host_path(directory);
            false
        }
        Host::Tcp(name) => {
            server.host(name);
            let address = host_address.or(name.parse::<IpAddr>().ok());
            let is_loopback = address.map_or(name == "localhost", |address| address.is_loopback());
            requires_tls.unwrap_or(!is_loopback)
        }
    };
    let ports = config.get_ports();
    server.port(ports.get(index).or(ports.last()).copied().unwrap_or(5432));
    host_address.map(|address| server.hostaddr(address));
    config.get_user().map(|user| server.user(user));
    config.get_password().map(|password| server.password(password));
    config.get_dbname().map(|database| server.dbname(database));
    config.get_options().map(|options| server.options(options));
    server
        .application_name("pam_zipf")
        .channel_binding(config.get_channel_binding())
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .ssl_mode(if requires_tls { SslMode::Require } else { SslMode::Disable });
    server
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_servers_connect_without_tls() {
        for (url, expected) in [
            ("u@localhost,db.example,[::1],127.0.0.2/z", &[false, true, false, false][..]),
            ("u@localhost.example/z?sslmode=prefer", &[true]),
            ("u@localhost/z?hostaddr=192.0.2.1", &[true]),
            ("u@localhost/z?sslmode=verify-full", &[true]),
            ("u@db.example/z?sslmode=disable", &[false]),
            ("/z?host=/run/postgresql&port=5433", &[false]),
        ] {
            let servers = DatabaseUrl::parse(&format!("postgresql://{url}"), None).unwrap().servers;
            let actual = servers.iter().map(|server| server.get_ssl_mode() == SslMode::Require);
            assert_eq!(Vec::from_iter(actual), expected, "{url}");
        }
    }

    #[test]
    fn role_url_omits_owner_credentials() {
        let url =
            "postgres://owner:s3cret@a.example:1,b.example:2?password=s3cret&sslrootcert=/ca.pem";
        let url = DatabaseUrl::parse(url, None).unwrap();
        assert!(url.has_password());
        assert_eq!(
            url.format_without_password(),
            "postgresql://owner@a.example:1,b.example:2?sslrootcert=/ca.pem"
        );
        assert_eq!(
            url.format_for_role("web", Some("pw"), "my db").unwrap(),
            "postgresql://web:pw@a.example:1,b.example:2/my%20db?sslrootcert=/ca.pem"
        );
    }

    #[test]
    fn parse_error_omits_password() {
        for url in [
            "u:s3cret",
            "postgresql://u:s3cret@h:x/z",
            "postgresql://u:s3cret@/z",
            "postgresql://u:s3cret@h/z?sslmode=x",
        ] {
            let message = DatabaseUrl::parse(url, None).err().unwrap().to_string();
            assert!(!message.contains("s3cret"), "{message}");
        }
    }
}
