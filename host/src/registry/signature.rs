//! Signatures as cosign writes them, and what each one claims. Nothing here decides whom to trust.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sigstore_types::{Bundle, SignatureBytes, SignatureContent};

use super::printable;

/// The predicate of `cosign sign`. Any other makes an attestation, which may well say that the code is unsafe.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

/// Also its form in the disk cache, so a variant is never changed, only added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Signature {
    /// A Sigstore bundle's JSON.
    Bundle(String),
    /// A layer of a `.sig` tag. The signature is in base64.
    SimpleSigning { payload: String, signature: String },
}

/// A signature that says it is about the content in question.
pub struct Claim {
    /// What was signed, unless that is the content itself.
    pub statement: Option<Vec<u8>>,
    pub signature: SignatureBytes,
    /// The bundle, if it holds a certificate.
    pub keyless: Option<Bundle>,
}

/// Why a signature is none of the content in question, whoever made it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ClaimError {
    #[error("a signature is for another digest, {0}")]
    OtherDigest(String),
    #[error("a signature is unreadable: {0}")]
    Unreadable(String),
    #[error("an attestation of type {0} does not count as a signature")]
    Attestation(String),
    #[error(
        "a signature is in cosign's old bundle format. Sign again with --new-bundle-format, which is the default from cosign 3"
    )]
    OldFormat,
}

impl Signature {
    /// A file may hold several bundles, one after the other.
    pub fn bundles(text: &[u8]) -> Result<Vec<Self>, serde_json::Error> {
        let bundles = serde_json::Deserializer::from_slice(text).into_iter::<Box<RawValue>>();
        bundles.map(|bundle| Ok(Self::Bundle(bundle?.get().into()))).collect()
    }

    pub fn claim(&self, content: &[u8], digest: &str) -> Result<Claim, ClaimError> {
        let unreadable =
            |error: &dyn std::fmt::Display| ClaimError::Unreadable(printable(&error.to_string()));
        let for_another = |other: &str| ClaimError::OtherDigest(printable(other));
        match self {
            Self::SimpleSigning { payload, signature } => {
                let parsed: Value = serde_json::from_str(payload).map_err(|error| unreadable(&error))?;
                let critical = &parsed["critical"];
                if critical["type"] != SIMPLE_SIGNING_TYPE {
                    return Err(unreadable(&"its payload is not cosign's"));
                }
                let signed = critical["image"]["docker-manifest-digest"].as_str().unwrap_or_default();
                if signed != digest {
                    return Err(for_another(signed));
                }
                let signature = SignatureBytes::from_base64(signature).map_err(|error| unreadable(&error))?;
                Ok(Claim { statement: Some(payload.clone().into()), signature, keyless: None })
            }
            Self::Bundle(json) => {
                let is_old = || {
                    serde_json::from_str::<Value>(json).is_ok_and(|own| own["base64Signature"].is_string())
                };
                let bundle = Bundle::from_json(json)
                    .map_err(|error| if is_old() { ClaimError::OldFormat } else { unreadable(&error) })?;
                let (statement, signature) = match &bundle.content {
                    SignatureContent::DsseEnvelope(envelope) => {
                        let signed = signed_digests(&envelope.payload_type, envelope.payload.as_bytes())?;
                        if !signed.iter().any(|signed| signed == digest) {
                            return Err(for_another(&signed.join(", ")));
                        }
                        (Some(envelope.pae()), envelope.signature.sig.clone())
                    }
                    SignatureContent::MessageSignature(message) => {
                        if let Some(hint) = &message.message_digest {
                            let mut hasher = sigstore_crypto::ArtifactHasher::new(hint.algorithm)
                                .map_err(|error| unreadable(&error))?;
                            hasher.update(content);
                            if hasher.finalize().as_bytes() != hint.digest.as_bytes() {
                                let bits = 8 * hint.digest.len();
                                return Err(for_another(&format!("sha{bits}:{}", hint.digest.to_hex())));
                            }
                        }
                        (None, message.signature.clone())
                    }
                    _ => return Err(unreadable(&"its bundle is of an unknown kind")),
                };
                Ok(Claim {
                    statement,
                    signature,
                    keyless: bundle.signing_certificate().is_some().then_some(bundle),
                })
            }
        }
    }
}

fn signed_digests(payload_type: &str, payload: &[u8]) -> Result<Vec<String>, ClaimError> {
    let statement: Value = serde_json::from_slice(payload).unwrap_or_default();
    let predicate = statement["predicateType"].as_str().unwrap_or(payload_type);
    if payload_type != "application/vnd.in-toto+json" || predicate != SIGNATURE_PREDICATE {
        return Err(ClaimError::Attestation(printable(predicate)));
    }
    let subjects = statement["subject"].as_array().into_iter().flatten();
    Ok(subjects
        .filter_map(|subject| Some(format!("sha256:{}", subject["digest"]["sha256"].as_str()?)))
        .collect())
}
