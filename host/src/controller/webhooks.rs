//! Calls one revision's webhooks. They need no watches, so a plugin can convert the kind that it is about to list.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;

use super::{PassHooks, RecordedReview, Recording};
use crate::{
    capability::{Capabilities, Purpose},
    model::{Key, revision::RevisionStatus, webhook::ReviewType},
    sandbox::{Fault, Guest, Outcome, Seam},
    seam::Live,
};

pub struct Webhooks {
    pub record: RevisionStatus,
    /// With no caches, for as long as the revision is not bound.
    pub capabilities: Arc<Capabilities>,
    guest: Guest,
    /// By name. A webhook that hangs can take only half of the instances.
    turns: HashMap<String, Semaphore>,
    hooks: Arc<PassHooks>,
}

/// One review for the plugin.
pub struct Question<'a> {
    pub r#type: ReviewType,
    pub name: &'a str,
    /// What the review is about, for logs and recordings.
    pub key: Key,
    pub is_secret: bool,
    pub review: &'a str,
    pub deadline: Instant,
}

impl Webhooks {
    pub const INSTANCES: u32 = 16;

    pub fn new(
        record: RevisionStatus,
        capabilities: Capabilities,
        guest: Guest,
        hooks: &Arc<PassHooks>,
    ) -> Self {
        let manifest = &capabilities.terms.manifest;
        let names = manifest
            .webhooks
            .iter()
            .map(|webhook| &webhook.name)
            .chain(manifest.conversions.iter().map(|conversion| &conversion.crd));
        let turns = names.map(|name| (name.clone(), Semaphore::new(Self::INSTANCES as usize / 2))).collect();
        Self { record, capabilities: Arc::new(capabilities), guest, turns, hooks: hooks.clone() }
    }

    /// Returns the plugin's review, unchecked. `bound` has the revision's caches.
    pub async fn ask(
        &self,
        bound: Option<&Arc<Capabilities>>,
        question: Question<'_>,
    ) -> Result<String, Fault> {
        let Question { r#type, name, key, is_secret, review, deadline } = question;
        let seat = async {
            let turn = self.turns.get(name)?.acquire().await;
            Some((turn, self.guest.seat().await))
        };
        let seat = tokio::time::timeout_at(deadline.into(), seat).await.ok().flatten();
        let (_turn, seat) =
            seat.ok_or_else(|| Fault("its instances were busy until the request's deadline".into()))?;
        let (capabilities, left) =
            (bound.unwrap_or(&self.capabilities), deadline.saturating_duration_since(Instant::now()));
        let live = Arc::new(Live::new(capabilities, &key, Purpose::Webhook(left)));
        let tape = self.hooks.archive.as_ref().map(|archive| archive.tape(live.clone(), &self.record));
        let seam: Arc<dyn Seam> = match &tape {
            Some(tape) => tape.clone(),
            None => live.clone(),
        };
        let reply = tokio::time::timeout(left, seat.review(seam, r#type, name, review))
            .await
            .unwrap_or_else(|_| Err(late(left)));
        let reply = reply.map_err(|Fault(text)| Fault(live.state.settings.mask.text(&text)));
        if let Some((archive, tape)) = self.hooks.archive.as_ref().zip(tape) {
            if is_secret {
                tape.mark_sensitive("it is about a Secret; --record-sensitive keeps such calls");
            }
            let outcome =
                reply.as_ref().map_or_else(|fault| Outcome::Crashed(fault.0.clone()), |_| Outcome::Done);
            archive.keep_with(&tape, reply.is_err(), || Recording {
                review: Some(RecordedReview {
                    r#type,
                    name: name.into(),
                    request: review.into(),
                    response: reply.clone().ok(),
                }),
                ..Recording::new(&capabilities.terms, &self.record, &key, "a request".into(), outcome)
            });
        }
        reply
    }
}

fn late(left: Duration) -> Fault {
    Fault(format!("the plugin was stopped: it ran past the request's deadline, after {left:.1?}"))
}
