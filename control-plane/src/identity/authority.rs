//! The built-in certificate authority.

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData, SanType,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use time::{Duration, OffsetDateTime};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

/// A certificate names its principal in a URI that begins like this.
const PRINCIPAL_URI: &str = "longshore:principal/";

const AUTHORITY_LIFE: Duration = Duration::days(20 * 365);
const CERTIFICATE_LIFE: Duration = Duration::days(2 * 365);
/// Allows for a machine whose clock is behind.
const BACKDATING: Duration = Duration::days(1);

pub struct Authority {
    pub certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// A new certificate followed by its key, in PEM.
    pub fn generate() -> anyhow::Result<String> {
        let mut params = params(&format!("Longshore CA {}", uuid::Uuid::new_v4()), AUTHORITY_LIFE);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
    }

    pub fn from_pem(pem: &[u8]) -> anyhow::Result<Self> {
        let certificate = CertificateDer::from_pem_slice(pem)?;
        let key = KeyPair::try_from(&rustls::pki_types::PrivateKeyDer::from_pem_slice(pem)?)?;
        Ok(Self { issuer: Issuer::from_ca_cert_der(&certificate, key)?, certificate })
    }

    pub fn key_bytes(&self) -> &[u8] {
        self.issuer.key().serialized_der()
    }

    /// Good for a client only, so that no principal can pose as the server.
    pub fn certify_principal(&self, name: &str, key: &impl PublicKeyData) -> anyhow::Result<Certificate> {
        let names = vec![SanType::URI(format!("{PRINCIPAL_URI}{name}").try_into()?)];
        self.certify(name, names, ExtendedKeyUsagePurpose::ClientAuth, key)
    }

    pub fn certify_server(&self, hosts: Vec<String>, key: &KeyPair) -> anyhow::Result<Certificate> {
        let names = CertificateParams::new(hosts)?.subject_alt_names;
        self.certify("Longshore control plane", names, ExtendedKeyUsagePurpose::ServerAuth, key)
    }

    fn certify(
        &self,
        common_name: &str,
        names: Vec<SanType>,
        purpose: ExtendedKeyUsagePurpose,
        key: &impl PublicKeyData,
    ) -> anyhow::Result<Certificate> {
        let mut params = params(common_name, CERTIFICATE_LIFE);
        params.subject_alt_names = names;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        Ok(params.signed_by(key, &self.issuer)?)
    }
}

/// The principal that a verified certificate names.
pub fn principal_of(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    let names = certificate.subject_alternative_name().ok()??;
    names.value.general_names.iter().find_map(|name| match name {
        GeneralName::URI(uri) => uri.strip_prefix(PRINCIPAL_URI).map(str::to_owned),
        _ => None,
    })
}

fn params(common_name: &str, life: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - BACKDATING, now + life);
    params
}
