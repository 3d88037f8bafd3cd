//! A certificate that someone else keeps current, as cert-manager does in a mounted Secret.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rustls::{
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::certificates::{Offer, Source};
use crate::util::{file, units::Size};

pub struct CertificateFiles {
    paths: [PathBuf; 3],
    last: Option<([file::Stamp; 3], Offer)>,
}

impl CertificateFiles {
    pub fn new(directory: &Path) -> Self {
        Self { paths: ["tls.crt", "tls.key", "ca.crt"].map(|name| directory.join(name)), last: None }
    }

    fn read(&self) -> Result<Offer> {
        let [certificate, key, authority] = &self.paths;
        let chain = certificates(certificate)?.1;
        let key = PrivateKeyDer::from_pem_slice(&text(key)?.into_bytes())
            .with_context(|| format!("{} holds no PEM key", key.display()))?;
        let pair = CertifiedKey::from_der(chain, key, &default_provider())
            .with_context(|| format!("the key does not fit {}", certificate.display()))?;
        // cert-manager leaves it empty if it does not know the authority.
        let has_authority = authority.metadata().is_ok_and(|metadata| metadata.len() > 0);
        let issuer = certificates(if has_authority { authority } else { certificate })?.0;
        Ok(Offer { authorities: vec![issuer.clone()], issuer, certificate: Arc::new(pair) })
    }
}

#[async_trait]
impl Source for CertificateFiles {
    async fn offer(&mut self) -> Result<Offer> {
        let stamps = self.paths.each_ref().map(|path| file::stamp(path));
        match &self.last {
            Some((known, offer)) if *known == stamps => Ok(offer.clone()),
            _ => Ok(self.last.insert((stamps, self.read()?)).1.clone()),
        }
    }

    /// A kubelet may take two minutes to update the leader's copy.
    fn delay(&self) -> Duration {
        Duration::from_secs(180)
    }
}

fn text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&file::read(path, Size::mebibytes(1))?).trim_start_matches('\u{feff}').into())
}

/// Also as PEM that holds nothing else, since it is published and the file may have the key too.
fn certificates(path: &Path) -> Result<(String, Vec<CertificateDer<'static>>)> {
    let chain = CertificateDer::pem_slice_iter(text(path)?.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .with_context(|| format!("{} is not PEM", path.display()))?;
    ensure!(!chain.is_empty(), "{} holds no PEM certificate", path.display());
    Ok((
        pem::encode_many(
            &chain.iter().map(|der| pem::Pem::new("CERTIFICATE", der.to_vec())).collect::<Vec<_>>(),
        ),
        chain,
    ))
}
