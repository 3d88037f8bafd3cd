//! Notices when a bound revision gains or loses access to a namespace.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use crate::{
    loader::Program,
    model::{
        status::{Reason, Verdict},
        withheld::Withheld,
    },
    rollout::{
        context::{SupervisorContext, Task},
        environment::{Environment, Placement, Review, Running},
    },
};

/// Before each look at this many namespaces in doubt. It bounds the rate of requests.
pub fn pause(namespaces: usize) -> Duration {
    Duration::from_secs(2) + Duration::from_millis(200) * namespaces as u32
}

#[derive(PartialEq)]
pub enum Access {
    Unchanged,
    /// It has to be bound again, and may go on meanwhile.
    Changed,
    /// It may no longer see all that is cached for it.
    Narrowed,
}

pub struct Reviewer {
    /// The ServiceAccount's rights in the namespaces served, since no request would show their loss.
    account: Task<(), Withheld>,
    doubts: Task<BTreeSet<String>, Withheld>,
    /// Namespaces to look at beside those that are withheld or refuse a watch.
    pub doubted: BTreeSet<String>,
}

impl Reviewer {
    pub fn new(context: &SupervisorContext<impl Environment>) -> Self {
        Self {
            // A supervisor at rest may be late by the other sixth.
            account: Task::new(&context.notify).refreshing(context.environment.review_interval() / 6 * 5),
            doubts: Task::new(&context.notify).refreshing(Duration::ZERO),
            doubted: BTreeSet::new(),
        }
    }

    /// For each new revision.
    pub fn reset(&mut self) {
        self.account.reset();
        self.doubts.reset();
    }

    /// Fails if the revision cannot go on anywhere. A review that cannot be made changes nothing.
    pub fn poll<E: Environment>(
        &mut self,
        environment: &E,
        program: &Arc<Program<E::Code>>,
        placement: &Placement,
        revision: &E::Revision,
    ) -> Result<Access, Verdict> {
        // Under a selector, the revision's tenancy task looks after single namespaces.
        let has_selector = placement.grant.namespace_labels.is_some();
        let (withheld, granted) = (&revision.withheld(), &placement.grant.local);
        let review = |pause: Duration, review: Review| {
            let (environment, program, placement) = (environment.clone(), program.clone(), placement.clone());
            async move {
                tokio::time::sleep(pause).await;
                environment.review(&program, &placement, review).await
            }
        };
        let of_account = self.account.poll((), || {
            let namespaces = if has_selector { Some(BTreeSet::new()) } else { revision.served() };
            // Binding has only just checked.
            review(environment.review_interval() / 20, Review { namespaces, includes_host: false })
        });

        let mut doubted = revision.refused();
        doubted.extend(
            withheld.0.keys().chain(self.doubted.iter().filter(|name| granted.has_namespace(name))).cloned(),
        );
        let of_doubted = if doubted.is_empty() || has_selector {
            self.doubts.reset();
            None
        } else {
            let pause = pause(doubted.len());
            self.doubts.poll(doubted.clone(), || {
                review(pause, Review { namespaces: Some(doubted), includes_host: true })
            })
        };

        let (of_account, of_doubted) = (finding(of_account)?, finding(of_doubted)?);
        let mut lacking = of_account.iter().chain(&of_doubted).flat_map(|found| found.0.keys());
        Ok(if lacking.any(|name| !withheld.contains(name)) {
            Access::Narrowed
        } else if of_doubted.is_some_and(|found| found != *withheld) {
            Access::Changed
        } else {
            Access::Unchanged
        })
    }
}

fn finding(result: Option<Result<Withheld, Verdict>>) -> Result<Option<Withheld>, Verdict> {
    match result {
        Some(Err(verdict)) if verdict.reason == Reason::PermissionsMissing => Err(verdict),
        result => Ok(result.and_then(Result::ok)),
    }
}
