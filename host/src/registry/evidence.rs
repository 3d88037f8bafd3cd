use bytes::Bytes;

use super::{Failure, signature::Signature};

/// All that is needed to judge a plugin again.
#[derive(Clone)]
pub struct Evidence {
    pub digest: String,
    /// What has that digest, and is signed: the file, or the OCI manifest.
    pub(super) content: Bytes,
    pub(super) signatures: Vec<Signature>,
}

impl Evidence {
    pub fn refusal(&self, origin: &impl ToString, why: &impl std::fmt::Display) -> Failure {
        let shown = origin.to_string();
        let digest =
            if shown.ends_with(&self.digest) { String::new() } else { format!(" ({})", self.digest) };
        Failure::Untrusted(format!("{shown}{digest} is not trusted: {why}"))
    }
}
