use std::{path::Path, sync::Arc};

use anyhow::Context;
use rustls::{RootCertStore, pki_types::CertificateDer};

use super::blocks::blocks;

/// The certificates that a client trusts. The default is the system's.
#[derive(Clone, Default, PartialEq)]
pub struct Roots {
    listed: Arc<[CertificateDer<'static>]>,
    excludes_system: bool,
}

impl Roots {
    /// For plain HTTP, which need not wait for the system's to be read.
    pub fn none() -> Self {
        Self { listed: Arc::default(), excludes_system: true }
    }

    /// `None` unless it holds a certificate. As in Go, blocks that cannot be read are passed over.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let certificates = blocks(pem).into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let certificates = certificates.map(|block| CertificateDer::from(block.into_contents()));
        let listed: Arc<[_]> =
            certificates.filter(|own| RootCertStore::empty().add(own.clone()).is_ok()).collect();
        (!listed.is_empty()).then_some(Self { listed, excludes_system: true })
    }

    /// `setting` is the flag or variable that named the file.
    pub fn read(setting: &str, path: &Path) -> anyhow::Result<Self> {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {setting} {}", path.display()))?;
        Self::from_pem(&pem).with_context(|| format!("{setting} {} holds no PEM certificate", path.display()))
    }

    pub fn and(&self, other: &Self) -> Self {
        let listed = [&self.listed[..], &other.listed].concat().into();
        Self { listed, excludes_system: self.excludes_system && other.excludes_system }
    }

    pub(super) fn certificates(&self) -> Vec<CertificateDer<'static>> {
        let system =
            if self.excludes_system { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        [&self.listed[..], &system].concat()
    }
}
