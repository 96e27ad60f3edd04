//! TLS to Postgres, with libpq's parameters, variables and default files.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{bail, ensure};
use longshore_runtime::{
    outside::{certificates, private_key, read_pem},
    tls::provider,
};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio_postgres::{
    Config, Socket,
    config::{Host, SslMode},
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_parser::{certificate::X509Certificate, parse_x509_certificate};

use super::url::Parameters;

/// The value of `sslrootcert` that stands for the machine's own authorities.
const SYSTEM: &str = "system";

/// Reads its files for each connection, so they can be replaced while the server runs.
#[derive(Clone, Default)]
pub struct Connector {
    /// Without it, any certificate will do.
    root: Option<PathBuf>,
    check_name: bool,
    certificate_and_key: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug)]
struct Verifier {
    trusted: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Connector {
    /// Also tells `config` whether to ask for TLS, and whether to go on without.
    pub fn new(config: &mut Config, parameters: &Parameters) -> anyhow::Result<Self> {
        let given = |key: &str| {
            let value = parameters.get(key).cloned().or_else(|| env::var(format!("PG{}", key.to_uppercase())).ok());
            value.filter(|value| !value.is_empty())
        };
        let usual = |name| env::home_dir().unwrap_or_default().join(".postgresql").join(name);
        let file = |key, name| given(key).map(PathBuf::from).or_else(|| Some(usual(name)).filter(|it| it.exists()));
        let root = file("sslrootcert", "root.crt");
        let system = root.as_deref() == Some(Path::new(SYSTEM));
        let mode = given("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" }.into());
        config.ssl_mode(match mode.as_str() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => bail!("sslmode is {mode:?}, and not disable, prefer, require, verify-ca or verify-full"),
        });
        if config.get_hosts().is_empty() {
            // The driver begins no handshake without a name.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        let sockets =
            config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(|it| matches!(it, Host::Unix(_)));
        if mode == "disable" || sockets {
            config.ssl_mode(SslMode::Disable);
            return Ok(Self::default());
        }
        ensure!(!system || mode == "verify-full", "sslrootcert=system needs sslmode=verify-full");
        ensure!(root.is_some() || !mode.starts_with("verify"), "sslmode={mode} needs sslrootcert: a file, or `system`");
        let key = || given("sslkey").map_or_else(|| usual("postgresql.key"), PathBuf::from);
        let certificate_and_key = file("sslcert", "postgresql.crt").map(|certificate| (certificate, key()));
        let connector = Self { root, check_name: mode == "verify-full", certificate_and_key };
        connector.config()?;
        Ok(connector)
    }

    fn config(&self) -> anyhow::Result<ClientConfig> {
        let trusted = match &self.root {
            Some(root) if root == Path::new(SYSTEM) => Some(rustls_native_certs::load_native_certs().certs),
            Some(root) => Some(certificates(&read_pem(root)?, root)?),
            None => None,
        };
        let algorithms = provider().signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { trusted, check_name: self.check_name, algorithms }));
        let mut config = match &self.certificate_and_key {
            Some((chain, key)) => builder
                .with_client_auth_cert(certificates(&read_pem(chain)?, chain)?, private_key(&read_pem(key)?, key)?)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

impl MakeTlsConnect<Socket> for Connector {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = anyhow::Error;

    fn make_tls_connect(&mut self, host: &str) -> anyhow::Result<Self::TlsConnect> {
        Ok(MakeTlsConnect::<Socket>::make_tls_connect(&mut MakeRustlsConnect::new(self.config()?), host)?)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, fields) = (ParsedCertificate::try_from(certificate)?, fields(certificate)?);
        // A self-signed certificate is commonly its own root, which the rules of the web forbid.
        if !(trusted.contains(certificate) && fields.validity().is_valid()) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.check_name && !has_only_the_common_name(&fields, &host.to_str()) {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// By the bare key, so that a version 1 certificate does where none is checked.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let fields = fields(certificate)?;
        verify_tls13_signature_with_raw_key(message, &fields.public_key().raw.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields(certificate: &[u8]) -> Result<X509Certificate<'_>, rustls::Error> {
    Ok(parse_x509_certificate(certificate).map_err(|_| rustls::CertificateError::BadEncoding)?.1)
}

/// libpq goes by the common name where a certificate has no other.
fn has_only_the_common_name(certificate: &X509Certificate<'_>, host: &str) -> bool {
    let name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    matches!(certificate.subject_alternative_name(), Ok(None)) && name.is_some_and(|it| it.eq_ignore_ascii_case(host))
}
