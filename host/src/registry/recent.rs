//! Manifests that were fetched lately, by digest. A plugin that is refused is tried again and again, and
//! registries count each download of a manifest towards a quota.

use std::collections::VecDeque;

use bytes::Bytes;
use parking_lot::Mutex;

const MOST: usize = 4096;
const MOST_BYTES: usize = 16 << 20;

/// The oldest first.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<(String, Bytes)>>);

impl Recent {
    pub fn get(&self, digest: &str) -> Option<Bytes> {
        self.0.lock().iter().find(|(own, _)| own == digest).map(|(_, content)| content.clone())
    }

    pub fn add(&self, content: &Bytes) {
        let (digest, mut all) = (super::digest(content), self.0.lock());
        all.retain(|(own, _)| *own != digest);
        all.push_back((digest, Bytes::copy_from_slice(content)));
        let mut bytes: usize = all.iter().map(|(_, content)| content.len()).sum();
        while all.len() > MOST || bytes > MOST_BYTES {
            bytes -= all.pop_front().map_or(0, |(_, content)| content.len());
        }
    }
}
