//! A certificate that an outside authority issues, and replaces in its files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde::{Deserialize, Serialize};

use crate::{certificate::Facts, problem::Problem, tls};

#[derive(Clone, Serialize, Deserialize)]
pub struct Files {
    /// With any intermediates after it.
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Those that vouch for the other side.
    pub authority: PathBuf,
}

/// What the files hold, in PEM and ready for use.
pub struct Contents {
    pub certificate: String,
    pub key: String,
    pub authority: String,
    pub facts: Facts,
    pub certified: CertifiedKey,
    pub roots: RootCertStore,
}

impl Files {
    /// Links stay unresolved, since swapping one is how a mounted secret changes.
    pub fn new(certificate: &Path, key: &Path, authority: &Path) -> Result<Self, Problem> {
        let absolute = |path: &Path| {
            std::path::absolute(path).map_err(|error| Problem::invalid(format!("cannot use {path:?}: {error}")))
        };
        Ok(Self { certificate: absolute(certificate)?, key: absolute(key)?, authority: absolute(authority)? })
    }

    /// Fails for a key that is not the certificate's, as happens halfway through a replacement.
    pub fn read(&self) -> Result<Contents, Problem> {
        let read = || -> anyhow::Result<Contents> {
            let (certificate, key, authority) =
                (read_pem(&self.certificate)?, read_pem(&self.key)?, read_pem(&self.authority)?);
            let chain = certificates(&certificate, &self.certificate)?;
            let facts = Facts::of(&chain[0]).with_context(|| format!("{} is damaged", self.certificate.display()))?;
            let certified = CertifiedKey::from_der(chain, private_key(&key, &self.key)?, &tls::provider())
                .with_context(|| format!("{} does not go with {}", self.key.display(), self.certificate.display()))?;
            let roots = roots(&authority, &self.authority)?;
            Ok(Contents { certificate, key, authority, facts, certified, roots })
        };
        read().map_err(|error| {
            Problem::invalid(format!("{error:#}"))
                .hint("give PEM files: an X.509 v3 certificate, its key without a passphrase, and the authorities")
        })
    }
}

pub fn read_pem(path: &Path) -> anyhow::Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// At least one.
pub fn certificates(pem: &str, path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let all = all.with_context(|| format!("{} is damaged", path.display()))?;
    ensure!(!all.is_empty(), "{} holds no certificate", path.display());
    Ok(all)
}

pub fn private_key(pem: &str, path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).with_context(|| format!("{} holds no usable key", path.display()))
}

fn roots(pem: &str, path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(pem, path)? {
        roots.add(certificate).with_context(|| format!("{} is damaged", path.display()))?;
    }
    Ok(roots)
}
