//! A certificate authority that is not Longshore's.

use std::{fs, os::unix::fs::symlink, path::Path};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType};
use time::{Duration, OffsetDateTime};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For a server that is its own authority.
    pub fn itself(&self) -> Issued {
        Issued { certificate: self.pem(), key: self.0.key().serialize_pem() }
    }

    /// `names` are hosts or `longshore:` URIs.
    pub fn issue(&self, common_name: &str, names: &[&str]) -> Issued {
        self.issue_for(Duration::days(1), common_name, names)
    }

    pub fn issue_for(&self, life: Duration, common_name: &str, names: &[&str]) -> Issued {
        let (uris, hosts): (Vec<_>, Vec<_>) =
            names.iter().map(ToString::to_string).partition(|name| name.starts_with("longshore:"));
        let mut params = CertificateParams::new(hosts).unwrap();
        params.subject_alt_names.extend(uris.into_iter().map(|uri| SanType::URI(uri.try_into().unwrap())));
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.not_before = OffsetDateTime::now_utc();
        params.not_after = params.not_before + life;
        let key = KeyPair::generate().unwrap();
        Issued { certificate: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }
}

impl Issued {
    /// As Kubernetes mounts a secret, and replaces it: the files are links through a link that is swapped.
    pub fn mount(&self, dir: &Path, authorities: &str) -> [String; 3] {
        let version = dir.join(format!("..{}", uuid::Uuid::new_v4()));
        fs::create_dir_all(&version).unwrap();
        let files = [("tls.crt", &*self.certificate), ("tls.key", &self.key), ("ca.crt", authorities)];
        let paths = files.map(|(name, text)| {
            fs::write(version.join(name), text).unwrap();
            if !dir.join(name).is_symlink() {
                symlink(Path::new("..data").join(name), dir.join(name)).unwrap();
            }
            dir.join(name).to_str().unwrap().to_owned()
        });
        symlink(version, dir.join("..next")).unwrap();
        fs::rename(dir.join("..next"), dir.join("..data")).unwrap();
        paths
    }
}
