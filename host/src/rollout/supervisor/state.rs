//! How far the revision that the spec names has got. The last good revision runs beside every state.

use std::sync::Arc;

use crate::rollout::{
    binding::Binding,
    environment::Environment,
    trial::{Canary, Preview},
};

/// ```text
/// Following ─> Loading ─> Starting ─> Previewing ─> Canary ─> Current
///                 ^           ^                       │ │
///              Halted         └──── on any failure ───┘ └───> RolledBack
/// ```
///
/// `Previewing` and `Canary` are skipped unless the spec asks for them. From every state, a spec that names another
/// revision leads to `Loading`, and one that is suspended or unreadable to `Halted`.
#[derive(Default)]
pub enum State<E: Environment> {
    /// This replica is a standby. It takes its status from the leader, and keeps the leader's revision of the spec
    /// loaded, so that a take-over has nothing to wait for. If the plugin is sharded, it runs what that status names.
    Following {
        /// Loading alone does not tell two digests of one tag apart.
        revision: Option<String>,
        is_loaded: bool,
    },
    /// The Plugin is suspended, unreadable or being deleted. Status keeps how far a candidate had got.
    Halted,
    /// It is being fetched, verified, compiled and described, or that failed and will be retried.
    #[default]
    Loading,
    /// It is loaded and has no keys: it is being bound, or something holds it back.
    Starting(Binding<E>),
    /// It is being dry-run, or waits for approval.
    Previewing(Binding<E>, Preview<E::Revision>),
    /// It has the share of the keys that its step allows, which is none before the first.
    Canary(Binding<E>, Canary<E::Revision>),
    /// It failed a step or was aborted, and is not tried again until the spec changes.
    RolledBack,
    /// It is the last good revision.
    Current,
}

impl<E: Environment> State<E> {
    pub fn is_following(&self) -> bool {
        matches!(self, Self::Following { .. })
    }

    pub fn binding(&self) -> Option<&Binding<E>> {
        match self {
            Self::Starting(binding) | Self::Previewing(binding, _) | Self::Canary(binding, _) => {
                Some(binding)
            }
            _ => None,
        }
    }

    pub fn binding_mut(&mut self) -> Option<&mut Binding<E>> {
        match self {
            Self::Starting(binding) | Self::Previewing(binding, _) | Self::Canary(binding, _) => {
                Some(binding)
            }
            _ => None,
        }
    }

    /// Leaves `Loading`.
    pub fn take_binding(&mut self) -> Option<Binding<E>> {
        match std::mem::take(self) {
            Self::Starting(binding) | Self::Previewing(binding, _) | Self::Canary(binding, _) => {
                Some(binding)
            }
            _ => None,
        }
    }

    /// Moves between two states that have a binding.
    pub fn enter(&mut self, next: impl FnOnce(Binding<E>) -> Self) {
        *self = self.take_binding().map_or(Self::Loading, next);
    }

    /// The revision that is on trial, and its share of the keys.
    pub fn canary(&self) -> Option<(Arc<E::Revision>, u32)> {
        match self {
            Self::Canary(binding, canary) if canary.percent > 0 => {
                Some((binding.revision()?.clone(), canary.percent))
            }
            _ => None,
        }
    }
}
