use std::sync::Arc;

use rustls::{
    crypto::aws_lc_rs::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer},
    sign::CertifiedKey,
};
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{Decode, Encode},
};

use super::blocks::blocks;

/// A client certificate with its key.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("the certificate is not X.509 in PEM")]
    Certificate,
    #[error("there is no private key in PEM")]
    NoKey,
    #[error("the key is encrypted")]
    Encrypted,
    #[error("the key is not ECDSA, Ed25519, or RSA of at least 2048 bits")]
    Algorithm,
    #[error("the key is not that of the certificate")]
    Mismatch,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl Identity {
    /// The two may be one text.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, IdentityError> {
        let chain = blocks(certificate).into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let chain: Vec<_> = chain.map(|block| CertificateDer::from(block.into_contents())).collect();
        let leaf = chain
            .first()
            .and_then(|leaf| CertificateInner::<Raw>::from_der(leaf).ok())
            .ok_or(IdentityError::Certificate)?;
        let key = blocks(key)
            .into_iter()
            .find(|block| block.tag().ends_with("PRIVATE KEY"))
            .ok_or(IdentityError::NoKey)?;
        if key.tag().starts_with("ENCRYPTED") || key.headers().get("DEK-Info").is_some() {
            return Err(IdentityError::Encrypted);
        }
        let key =
            PrivateKeyDer::try_from(key.into_contents()).ok().and_then(|key| any_supported_type(&key).ok());
        let key = key.ok_or(IdentityError::Algorithm)?;
        // rustls would compare them too, but with a parser that refuses X.509 version 1.
        let certified =
            leaf.tbs_certificate.subject_public_key_info.to_der().map_err(|_| IdentityError::Certificate)?;
        if key.public_key().is_some_and(|own| *own != *certified) {
            return Err(IdentityError::Mismatch);
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}
