//! The TLS configuration: the client's certificate, and verification of the server's.

use crate::database_url::DatabaseUrl;
use crate::error::FleetError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use std::path::Path;
use std::sync::Arc;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate, Version};

/// Fails if a file that `url` names is unreadable, or has no certificate or key.
pub(crate) fn build_tls_config(url: &DatabaseUrl) -> Result<ClientConfig, FleetError> {
    // ring has no post-quantum key exchange, but it builds with only a C compiler, and the
    // fingerprints in recorded traffic are keyed.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has TLS 1.2 and 1.3");
    if !url.requires_tls() {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let verifier = PinningVerifier::new(url, provider.clone())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate_file, key_file)) = &url.tls_files.client_identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| match error {
        pem::Error::NoItemsFound => {
            build_file_error(key_file, "it has no unencrypted PEM private key")
        }
        error => build_file_error(key_file, error),
    })?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|error| build_file_error(key_file, error))?;
    // `with_client_auth_cert` would reject a version 1 certificate, which PostgreSQL accepts.
    let identity = CertifiedKey::new(read_certificates(certificate_file)?, key);
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn build_file_error(path: &Path, cause: impl std::fmt::Display) -> FleetError {
    FleetError::Certificates(format!("{}: {cause}", path.display()))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, FleetError> {
    let certificates: Result<Vec<_>, _> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let certificates = certificates.map_err(|error| build_file_error(path, error))?;
    if certificates.is_empty() {
        Err(build_file_error(path, "it has no PEM certificate"))
    } else {
        Ok(certificates)
    }
}

/// Accepts a certificate that chains to a trusted one, or that is itself in `sslrootcert`.
#[derive(Debug)]
struct PinningVerifier {
    chain_verifier: Arc<WebPkiServerVerifier>,
    pinned_certificates: Vec<CertificateDer<'static>>,
    requires_pinned_name: bool,
    provider: Arc<CryptoProvider>,
}

impl PinningVerifier {
    fn new(url: &DatabaseUrl, provider: Arc<CryptoProvider>) -> Result<Self, FleetError> {
        let pinned_certificates =
            url.tls_files.ca_file.as_deref().map(read_certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            pinned_certificates
                .clone()
                .unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        let chain_verifier =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .map_err(|_| {
                    FleetError::Certificates(
                        "no CA certificate was found; set sslrootcert to a PEM file".into(),
                    )
                })?;
        Ok(Self {
            chain_verifier,
            pinned_certificates: pinned_certificates.unwrap_or_default(),
            requires_pinned_name: url.requires_pinned_name,
            provider,
        })
    }

    /// Checks the validity period and the name. As in libpq, the common name counts only if there
    /// is no subjectAltName.
    fn verify_pinned_certificate(
        &self,
        der: &CertificateDer<'_>,
        certificate: &TbsCertificate,
        server_name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let validity = certificate.validity();
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }
        let name = server_name.to_str();
        let has_name = if has_alternative_name(certificate) {
            verify_server_name(&der.try_into()?, server_name).is_ok()
        } else {
            matches!(certificate.subject().common_name(), Ok(Some(common_name)) if common_name.value().eq_ignore_ascii_case(&name))
        };
        (has_name || !self.requires_pinned_name).ok_or_else(|| {
            Error::General(format!(
                "the server's certificate is in sslrootcert, but is not valid for name {name:?}: connect \
                 with the name in the certificate, or set sslmode=verify-ca to accept it for any name"
            ))
        })
    }
}

fn has_alternative_name(certificate: &TbsCertificate) -> bool {
    !matches!(certificate.get_extension::<SubjectAltName>(), Ok(None))
}

/// Returns why no CA can vouch for `certificate`, and how to fix that, if the cause is its form.
fn diagnose_certificate(
    certificate: &TbsCertificate,
    server_name: &ServerName<'_>,
) -> Option<String> {
    if certificate.issuer() == certificate.subject() {
        return Some(
            "the server's certificate is self-signed, and is not in sslrootcert: copy the file that \
             the server's ssl_cert_file names to this host, and name that copy as sslrootcert=FILE in the URL"
                .into(),
        );
    }
    let cause = match certificate.get_extension::<BasicConstraints>() {
        _ if certificate.version() != Version::V3 => {
            "is X.509 version 1, which has no subjectAltName"
        }
        Ok(Some((_, constraints))) if constraints.ca => "is marked as a CA's",
        _ if !has_alternative_name(certificate) => "has no subjectAltName",
        _ => return None,
    };
    let (name, kind) = (
        server_name.to_str(),
        if matches!(server_name, ServerName::DnsName(_)) { "DNS" } else { "IP" },
    );
    Some(format!(
        "the server's certificate {cause}. Either add that certificate itself to the file in sslrootcert, \
         or reissue it: `openssl req -x509 -key server.key -CA root.crt -CAkey root.key -days 365 -subj \
         /CN={name} -addext subjectAltName={kind}:{name} -addext basicConstraints=CA:FALSE -out server.crt`"
    ))
}

fn parse_certificate(der: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

impl ServerCertVerifier for PinningVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.pinned_certificates.contains(end_entity) {
            let certificate = parse_certificate(end_entity)?;
            self.verify_pinned_certificate(
                end_entity,
                certificate.tbs_certificate(),
                server_name,
                now,
            )?;
            return Ok(ServerCertVerified::assertion());
        }
        let result = self.chain_verifier.verify_server_cert(
            end_entity,
            intermediates,
            server_name,
            ocsp_response,
            now,
        );
        result.map_err(|error| {
            let certificate = parse_certificate(end_entity).ok();
            let message = certificate.and_then(|certificate| {
                diagnose_certificate(certificate.tbs_certificate(), server_name)
            });
            message.map_or(error, Error::General)
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chain_verifier.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.pinned_certificates.contains(certificate) {
            return self.chain_verifier.verify_tls13_signature(message, certificate, signature);
        }
        // The chain verifier cannot extract the key of a version 1 certificate.
        let key =
            parse_certificate(certificate)?.tbs_certificate().subject_public_key_info().to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain_verifier.supported_verify_schemes()
    }
}
