//! Signers that are known by a certificate and not by a key.

use sigstore_crypto::VerificationKey;
use sigstore_trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_types::Bundle;
use sigstore_verify::{VerificationPolicy, Verifier};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
}

#[derive(Debug, thiserror::Error)]
pub enum KeylessError {
    #[error(transparent)]
    Root(#[from] sigstore_trust_root::Error),
    #[error(transparent)]
    Verification(#[from] sigstore_verify::Error),
    #[error("its certificate lacks an issuer or a subject")]
    NoIdentity,
}

/// A Sigstore instance.
pub struct Authority {
    verifier: Verifier,
    checks: VerificationPolicy,
}

impl Authority {
    /// From a `trusted_root.json`, or else the public instance.
    pub fn new(json: Option<&str>) -> Result<Self, KeylessError> {
        let json = json.unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT);
        let root = TrustedRoot::from_json(json)?;
        // A private instance may do without either log. The time of signing must be vouched for all the same.
        let checks = VerificationPolicy::any_identity();
        let checks = if root.ctlogs.is_empty() { checks.skip_sct() } else { checks };
        let checks = if root.tlogs.is_empty() { checks.skip_tlog_unsafe() } else { checks };
        Ok(Self { verifier: Verifier::new(&root)?, checks })
    }

    /// Who signed, and with which key.
    pub fn identify(&self, content: &[u8], bundle: &Bundle) -> Result<(Identity, Vec<u8>), KeylessError> {
        let verified = self.verifier.verify(content, bundle, &self.checks)?;
        let identify = || {
            let key = VerificationKey::from_spki(&verified.certificate()?.public_key).ok()?;
            let (issuer, subject) = (verified.issuer()?.into(), verified.identity()?.as_str().into());
            Some((Identity { issuer, subject }, key.as_bytes().to_vec()))
        };
        identify().ok_or(KeylessError::NoIdentity)
    }
}

/// For each identity, the entry that counts it: as many as can be, with no entry used twice.
pub fn pair(entries: usize, identities: usize, fits: impl Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
    fn seat(
        entry: usize,
        seats: &mut [Option<usize>],
        tried: &mut [bool],
        fits: &impl Fn(usize, usize) -> bool,
    ) -> bool {
        (0..seats.len()).any(|identity| {
            let is_free = fits(entry, identity)
                && !std::mem::replace(&mut tried[identity], true)
                && seats[identity].is_none_or(|other| seat(other, seats, tried, fits));
            if is_free {
                seats[identity] = Some(entry);
            }
            is_free
        })
    }
    let mut seats = vec![None; identities];
    for entry in 0..entries {
        seat(entry, &mut seats, &mut vec![false; identities], &fits);
    }
    seats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broad_entry_leaves_an_identity_to_the_narrow_entry_that_needs_it() {
        assert_eq!(pair(2, 2, |entry, identity| entry == 0 || identity == 0), [Some(1), Some(0)]);
    }

    #[test]
    fn no_entry_and_no_identity_counts_twice() {
        assert_eq!(pair(1, 2, |_, _| true), [Some(0), None]);
        assert_eq!(pair(2, 1, |_, _| true), [Some(0)]);
    }

    #[test]
    fn the_built_in_trust_root_is_usable_and_demands_both_logs() {
        let checks = Authority::new(None).unwrap().checks;
        assert!(checks.verifies_tlog());
        assert_eq!(checks.certificate(), VerificationPolicy::any_identity().certificate());
    }
}
