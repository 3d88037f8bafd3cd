//! Judges signatures by TrustPolicies. It needs no network.

use std::{collections::BTreeSet, sync::Arc};

use sigstore_crypto::{KeyAlgorithm, SigningScheme, VerificationKey, validate_raw_public_key};
use sigstore_types::DerPublicKey;

use super::{
    Evidence,
    keyless::{Authority, Identity, pair},
    pattern::{Pattern, can_match},
    printable,
    signature::Claim,
};
use crate::model::trust::{TrustPolicy, TrustPolicySpec};

/// The reasons why some signatures do not suffice.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Refusal(Vec<String>);

#[derive(Debug, thiserror::Error)]
enum KeyError {
    #[error("it is a private key. Give the public one, such as cosign.pub")]
    Private,
    #[error("it is not a PUBLIC KEY in PEM")]
    NotPem,
    #[error("it is not an ECDSA, RSA or Ed25519 key")]
    Algorithm,
    #[error(transparent)]
    Malformed(#[from] sigstore_crypto::Error),
}

/// A TrustPolicy, ready for use.
pub struct Policy {
    /// What messages call it.
    title: String,
    spec: TrustPolicySpec,
    patterns: Vec<Pattern>,
    /// By name, in each scheme that cosign uses with such a key.
    keys: Vec<(String, Vec<VerificationKey>)>,
    authority: Option<Authority>,
    /// Its unusable parts. They trust no one and leave the rest in force, so that a slip while adding a key
    /// stops nothing.
    pub flaws: Vec<String>,
}

impl Policy {
    pub fn new(policy: TrustPolicy) -> Self {
        Self::titled(format!("TrustPolicy {:?}", policy.name()), policy.spec)
    }

    pub fn titled(title: String, spec: TrustPolicySpec) -> Self {
        let (mut keys, mut flaws) = (Vec::new(), Vec::new());
        for key in &spec.keys {
            match read_key(&key.pem) {
                Ok(schemes) => keys.push((key.name.clone(), schemes)),
                Err(why) => flaws.push(format!("the key {:?} is unusable: {why}", key.name)),
            }
        }
        let root = spec.trusted_root.as_deref();
        let authority = (!spec.keyless.is_empty()).then(|| Authority::new(root)).and_then(|authority| {
            authority
                .map_err(|why| {
                    flaws.push(format!("spec.trustedRoot is unusable: {}", printable(&why.to_string())))
                })
                .ok()
        });
        let patterns = spec.patterns.iter().map(|pattern| Pattern::new(pattern)).collect();
        Self { title, spec, patterns, keys, authority, flaws }
    }

    /// Its flaws, and whatever else keeps it from doing what it seems to.
    pub fn problems(&self) -> Vec<String> {
        let vain = self.spec.patterns.iter().filter(|pattern| !can_match(pattern)).map(|pattern| {
            let form = "REGISTRY/REPOSITORY in lower case, with no scheme, tag or digest, or file:NAME";
            format!("the pattern {:?} can match nothing: a name is {form}", printable(pattern))
        });
        let keys: BTreeSet<_> = self.keys.iter().map(|(_, schemes)| schemes[0].as_bytes()).collect();
        let signers = keys.len() + self.authority.as_ref().map_or(0, |_| self.spec.keyless.len());
        let needed = self.threshold();
        let unreachable = (signers < needed)
            .then(|| format!("its threshold of {needed} cannot be reached, since the number of distinct, usable signers is {signers}"));
        self.flaws.iter().cloned().chain(vain).chain(unreachable).collect()
    }

    fn threshold(&self) -> usize {
        self.spec.threshold.unwrap_or(1).max(1) as usize
    }

    /// The signers' names, or else why they do not suffice.
    fn judge(&self, content: &[u8], claims: &[Claim]) -> Result<String, Refusal> {
        let (mut keys, mut notes) = (Vec::<(&str, &[u8])>::new(), BTreeSet::new());
        for (name, schemes) in &self.keys {
            let made = |claim: &Claim| {
                let signed = claim.statement.as_deref().unwrap_or(content);
                schemes.iter().any(|key| key.verify(signed, &claim.signature).is_ok())
            };
            let key = schemes[0].as_bytes();
            if keys.iter().all(|(_, counted)| *counted != key) && claims.iter().any(made) {
                keys.push((name, key));
            }
        }
        let mut identities = BTreeSet::new();
        for bundle in claims.iter().filter_map(|claim| claim.keyless.as_ref()) {
            // A key that also has a certificate is still one signer.
            match self.authority.as_ref().map(|authority| authority.identify(content, bundle)) {
                Some(Ok((identity, key))) if keys.iter().all(|(_, counted)| *counted != key) => {
                    identities.insert(identity);
                }
                Some(Err(why)) => {
                    notes.insert(format!(
                        "a keyless signature does not verify: {}",
                        printable(&why.to_string())
                    ));
                }
                _ => {}
            }
        }
        let identities = Vec::from_iter(identities);
        let fits = |entry: usize, identity: usize| {
            let (entry, Identity { issuer, subject }) = (&self.spec.keyless[entry], &identities[identity]);
            entry.issuer == *issuer && Pattern::new(&entry.subject_pattern).matches(subject)
        };
        let mut signers: Vec<_> = keys.iter().map(|(name, _)| printable(name)).collect();
        for (identity, entry) in identities.iter().zip(pair(self.spec.keyless.len(), identities.len(), fits))
        {
            let (issuer, subject) = (printable(&identity.issuer), printable(&identity.subject));
            match entry {
                Some(_) => signers.push(subject),
                None => {
                    notes.insert(format!("no entry counts the keyless signer {subject} of {issuer}"));
                }
            }
        }

        let (title, found, needed) = (&self.title, signers.len(), self.threshold());
        let shortfall = match found {
            _ if found >= needed => return Ok(signers.join(", ")),
            0 => format!("no signature is by a signer that {title} trusts"),
            _ => format!(
                "it has {found} of the {needed} signers that {title} requires ({})",
                signers.join(", ")
            ),
        };
        Err(Refusal([shortfall].into_iter().chain(notes).chain(self.flaws.clone()).collect()))
    }
}

/// The policies that match one name. Comparing two is cheap.
#[derive(Clone)]
pub struct Policies {
    name: String,
    matching: Vec<Arc<Policy>>,
}

impl PartialEq for Policies {
    fn eq(&self, other: &Self) -> bool {
        self.matching.iter().map(Arc::as_ptr).eq(other.matching.iter().map(Arc::as_ptr))
    }
}

impl Policies {
    pub fn matching(all: &[Arc<Policy>], name: &str) -> Self {
        let matches = |policy: &&Arc<Policy>| policy.patterns.iter().any(|pattern| pattern.matches(name));
        Self { name: name.into(), matching: all.iter().filter(matches).cloned().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.matching.is_empty()
    }

    /// Whether more signatures could make a difference.
    pub fn can_be_satisfied(&self) -> bool {
        self.matching.iter().any(|policy| policy.keys.len() + policy.spec.keyless.len() >= policy.threshold())
    }

    /// The signers that satisfy a policy, or else why none is satisfied.
    pub fn judge(&self, evidence: &Evidence) -> Result<String, Refusal> {
        let (mut claims, mut strays, mut reasons) = (Vec::new(), BTreeSet::new(), Vec::new());
        for signature in &evidence.signatures {
            match signature.claim(&evidence.content, &evidence.digest) {
                Ok(claim) => claims.push(claim),
                Err(why) => {
                    strays.insert(why);
                }
            }
        }
        if evidence.signatures.is_empty() {
            reasons.push("it is not signed".into());
        }
        for policy in self.matching.iter().filter(|_| !claims.is_empty()) {
            match policy.judge(&evidence.content, &claims) {
                Ok(signers) => return Ok(signers),
                Err(refusal) => reasons.extend(refusal.0),
            }
        }
        reasons.extend(strays.iter().take(3).map(ToString::to_string));
        if self.matching.is_empty() {
            let name = &self.name;
            reasons.push(format!(
                "no TrustPolicy matches {name:?}. Add one, or run the host with --allow-unsigned"
            ));
        }
        Err(Refusal(reasons))
    }
}

fn read_key(pem: &str) -> Result<Vec<VerificationKey>, KeyError> {
    use SigningScheme::*;
    if pem.contains("PRIVATE KEY") {
        return Err(KeyError::Private);
    }
    let der = DerPublicKey::from_pem(pem).map_err(|_| KeyError::NotPem)?;
    let schemes: &[_] = match KeyAlgorithm::from_spki(&der)? {
        KeyAlgorithm::EcdsaP256 => &[EcdsaP256Sha256],
        KeyAlgorithm::EcdsaP384 => &[EcdsaP384Sha384, EcdsaP384Sha256],
        KeyAlgorithm::EcdsaP521 => &[EcdsaP521Sha512],
        KeyAlgorithm::Rsa => &[RsaPkcs1Sha256, RsaPssSha256],
        KeyAlgorithm::Ed25519 => &[Ed25519, Ed25519Ph],
        _ => return Err(KeyError::Algorithm),
    };
    let key = |scheme: &SigningScheme| {
        let key = VerificationKey::from_spki_with_scheme(&der, *scheme)?;
        validate_raw_public_key(*scheme, key.as_bytes()).map(|()| key)
    };
    Ok(schemes.iter().map(key).collect::<Result<_, _>>()?)
}
