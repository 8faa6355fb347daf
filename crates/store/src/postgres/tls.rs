//! libpq's `sslmode`, on rustls.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{ConfigError, Error, parameters::invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("disable", Self::Disable),
        ("allow", Self::Allow),
        ("prefer", Self::Prefer),
        ("require", Self::Require),
        ("verify-ca", Self::VerifyCa),
        ("verify-full", Self::VerifyFull),
    ];

    /// How to connect, and how to try again if the handshake or `pg_hba.conf` refuses that.
    pub(super) fn attempts(self) -> (SslMode, Option<SslMode>) {
        match self {
            Self::Disable => (SslMode::Disable, None),
            Self::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Self::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Self::Require | Self::VerifyCa | Self::VerifyFull => (SslMode::Require, None),
        }
    }
}

#[derive(Clone)]
pub(super) struct Tls {
    pub(super) mode: Mode,
    /// The file of trusted certificates that the user named.
    roots: Option<PathBuf>,
    /// libpq's default file of trusted certificates, which counts only if it exists.
    default_roots: Option<PathBuf>,
    /// The files of the client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub(super) fn new(
        mode: Option<Mode>,
        roots: Option<String>,
        default_roots: Option<PathBuf>,
        identity: Option<(PathBuf, PathBuf)>,
    ) -> Result<Self, ConfigError> {
        let system = roots.as_deref() == Some("system");
        let mode = mode.unwrap_or(if system {
            Mode::VerifyFull
        } else {
            Mode::Prefer
        });
        if system && mode != Mode::VerifyFull {
            return Err(invalid(
                "sslmode",
                "verify-full when `sslrootcert` is system",
            ));
        }
        Ok(Self {
            mode,
            roots: roots.filter(|_| !system).map(Into::into),
            default_roots: default_roots.filter(|_| !system),
            identity,
        })
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Error> {
        let provider = provider();
        let uses_files = self.mode != Mode::Disable;
        let default_roots = self.default_roots.as_ref().filter(|path| path.exists());
        let roots = self.roots.as_ref().or(default_roots).filter(|_| uses_files);
        let verifier: Arc<dyn ServerCertVerifier> = match (self.mode, roots) {
            (Mode::VerifyFull, None) => Arc::new(
                rustls_platform_verifier::Verifier::new(Arc::clone(&provider)).map_err(unusable)?,
            ),
            // Anyone can get a certificate that the system trusts, for some name.
            (Mode::VerifyCa, None) => {
                return Err(Error::mismatch(
                    "sslmode verify-ca needs `sslrootcert`; set it, or use verify-full",
                ));
            }
            (mode, roots) => Arc::new(Verifier {
                roots: roots.map(|path| certificates(path)).transpose()?,
                checks_name: mode == Mode::VerifyFull,
                algorithms: provider.signature_verification_algorithms,
            }),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let config = match self.identity.as_ref().filter(|_| uses_files) {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| unreadable(key, "an unencrypted private key"))?;
                builder
                    .with_client_auth_cert(certificates(certificate)?, key)
                    .map_err(|cause| {
                        Error::mismatch(format!(
                            "cannot use the client certificate: {cause}; `sslcert` must be X.509 \
                         version 3, and `sslkey` must be its key"
                        ))
                    })?
            }
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds anywhere"
)]
fn provider() -> Arc<CryptoProvider> {
    crypto::ring::default_provider().into()
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| unreadable(path, "a certificate"))
}

fn unreadable(path: &Path, what: &str) -> Error {
    let path = path.display();
    Error::mismatch(format!(
        "cannot read {what} in PEM form from {path}; check the path and the file's format"
    ))
}

fn unusable(cause: rustls::Error) -> Error {
    Error::failed(format!("cannot set up TLS: {cause}")).caused_by(cause)
}

/// Checks as much as the mode asks for, which is nothing when there are no roots.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(end_entity)?;
            // A self-signed server certificate is its own root, which a chain may not be.
            if !roots.contains(end_entity) {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &certificate,
                    &store,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

    use super::*;

    #[test]
    fn a_self_signed_certificate_is_trusted_only_as_its_own_root_and_for_its_own_name() {
        let [own, other] = [(); 2].map(|()| {
            // As `openssl req -x509` makes it.
            let mut params = CertificateParams::new(["db".to_owned()]).unwrap();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            CertificateDer::from(params.self_signed(&KeyPair::generate().unwrap()).unwrap())
        });
        for (root, name, trusted) in [
            (&own, "db", true),
            (&own, "x", false),
            (&other, "db", false),
        ] {
            let verifier = Verifier {
                roots: Some(vec![root.clone()]),
                checks_name: true,
                algorithms: provider().signature_verification_algorithms,
            };
            let name = ServerName::try_from(name).unwrap();
            let outcome = verifier.verify_server_cert(&own, &[], &name, &[], UnixTime::now());
            assert_eq!(outcome.is_ok(), trusted);
        }
    }
}
