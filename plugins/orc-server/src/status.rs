//! How a pass ended, and what that means for the Server's status and its next pass.

use std::time::{Duration, SystemTime};

use pintle_sdk::{ConditionStatus, prelude::*};

use crate::{
    STATUS_MANAGER,
    nova::Vm,
    types::{Server, Status},
};

/// A key in the plugin's state.
const NO_ACCESS_ADDRESSES: &str = "the CRD has no access addresses";

/// A step that may end the pass early.
pub type Step<T> = Result<T, Outcome>;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Active,
    /// For something that a watch will report.
    Waiting(String),
    /// For something in OpenStack, which must be asked again.
    Polling(String, Duration),
    Transient(String),
    Invalid(String),
    /// Invalid, but retried: the mending happens in OpenStack, and no one edits a deleted Server.
    Stuck(String),
    Unrecoverable(String),
    Released,
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Transient(error.to_string())
    }
}

impl Outcome {
    pub fn next(self) -> Result<Action> {
        match self {
            Self::Active | Self::Waiting(_) | Self::Released => Ok(Action::Done),
            Self::Polling(_, delay) => Ok(Action::RequeueAfter(delay)),
            Self::Transient(why) | Self::Stuck(why) => Err(Error::new(why)),
            Self::Invalid(why) | Self::Unrecoverable(why) => Err(Error::terminal(why)),
        }
    }
}

/// What the pass learnt of the VM.
#[expect(clippy::large_enum_variant, reason = "a pass has only one")]
pub enum Sighting {
    Unread,
    Gone,
    Seen(Vm),
}

/// Applies the status if it has changed.
///
/// ORC's later CRDs lack `accessIPv4` and `accessIPv6`, and an apply with an undeclared field is refused whole.
/// The plugin may not read CRDs, so it learns this from a refusal.
pub fn write(server: &Server, outcome: &Outcome, sighting: &Sighting, cx: &Context) -> Result<()> {
    let Some(mut status) = desired(server, outcome, sighting, cx.now()) else { return Ok(()) };
    let apply = |status: &Status| {
        if is_stored(status, &server.status) {
            return Ok(());
        }
        let api = cx.api::<Server>().subresource("status").if_uid(&server.metadata.uid);
        let patch = Patch::Apply(json!({"status": status}));
        api.field_manager(STATUS_MANAGER).force().patch(server.name(), &patch).map(drop)
    };
    if cx.state().get::<bool>(NO_ACCESS_ADDRESSES)?.is_none() {
        match apply(&status) {
            Err(error) if error.to_string().contains(".status.resource.accessIPv") => {}
            applied => return applied,
        }
        cx.state().set(NO_ACCESS_ADDRESSES, &true, Duration::from_secs(3600))?;
    }
    if let Some(vm) = &mut status.resource {
        (vm.access_ipv4, vm.access_ipv6) = (None, None);
    }
    apply(&status)
}

fn is_stored(new: &Status, old: &Status) -> bool {
    let is_stored = |condition: &Condition| old.conditions.get(&condition.r#type) == Some(condition);
    new.resource == old.resource && new.conditions.iter().all(is_stored)
}

/// The status without the id. `None` if the Server has been released.
fn desired(server: &Server, outcome: &Outcome, sighting: &Sighting, now: SystemTime) -> Option<Status> {
    let old = &server.status;
    let condition = |r#type, status: ConditionStatus, reason, message: &str| {
        let mut new = Condition::new(r#type, status, reason).message(message);
        let says_the_same =
            |old: &&Condition| (old.status, &old.reason, &old.message) == (status, &new.reason, &new.message);
        let since = old.conditions.get(r#type).filter(says_the_same);
        new.last_transition_time = since.and_then(|old| old.last_transition_time.clone());
        new.observed(server.metadata.generation)
    };
    let success = "the VM is ACTIVE";
    let (progressing, reason, message) = match outcome {
        Outcome::Released => return None,
        Outcome::Active => (false, "Success", success),
        Outcome::Waiting(what) | Outcome::Polling(what, _) => (true, "Progressing", &**what),
        Outcome::Transient(why) => (true, "TransientError", &**why),
        Outcome::Invalid(why) | Outcome::Stuck(why) => (false, "InvalidConfiguration", &**why),
        Outcome::Unrecoverable(why) => (false, "UnrecoverableError", &**why),
    };
    let is_active = matches!(sighting, Sighting::Seen(vm) if vm.state() == "ACTIVE");
    let available = match outcome {
        Outcome::Active => condition("Available", true.into(), "Success", success),
        Outcome::Waiting(_) | Outcome::Polling(..) if server.is_terminating() && is_active => {
            condition("Available", true.into(), "Success", success)
        }
        Outcome::Transient(_) if old.id.is_some() && (is_active || matches!(sighting, Sighting::Unread)) => {
            condition("Available", ConditionStatus::Unknown, reason, message)
        }
        _ => condition("Available", false.into(), reason, message),
    };
    let resource = match sighting {
        Sighting::Unread => old.resource.clone(),
        Sighting::Gone => None,
        Sighting::Seen(vm) => Some(vm.summary()),
    };

    let mut new = Status { resource, ..Status::default() };
    new.conditions.set(available, now);
    new.conditions.set(condition("Progressing", progressing.into(), reason, message), now);
    Some(new)
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use ConditionStatus::{False, True, Unknown};

    use super::*;

    fn changed(server: &Server, outcome: &Outcome, sighting: &Sighting, now: SystemTime) -> Option<Status> {
        desired(server, outcome, sighting, now).filter(|status| !is_stored(status, &server.status))
    }

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn active() -> Sighting {
        Sighting::Seen(serde_json::from_value(json!({"id": "1", "status": "ACTIVE"})).unwrap())
    }

    fn available_server() -> Server {
        let status = changed(&Server::default(), &Outcome::Active, &active(), at(1)).unwrap();
        Server { status: Status { id: Some("1".into()), ..status }, ..Server::default() }
    }

    /// Available, Progressing, and whether `resource` is there.
    fn summary(
        server: &Server,
        outcome: Outcome,
        sighting: Sighting,
    ) -> (ConditionStatus, ConditionStatus, bool) {
        let status = changed(server, &outcome, &sighting, at(2)).unwrap();
        let of = |r#type| status.conditions.get(r#type).unwrap().status;
        (of("Available"), of("Progressing"), status.resource.is_some())
    }

    #[test]
    fn a_repeated_outcome_is_written_again_only_for_a_new_generation() {
        let mut server = available_server();
        assert!(changed(&server, &Outcome::Active, &active(), at(2)).is_none());
        server.metadata.generation = 2;
        for condition in changed(&server, &Outcome::Active, &active(), at(2)).unwrap().conditions.iter() {
            assert_eq!(condition.observed_generation, 2);
            assert_eq!(condition.last_transition_time, Some(at(1).into()));
        }
    }

    #[test]
    fn a_new_message_moves_the_transition_time() {
        let mut server = Server::default();
        for (second, what) in [(1, "an Image"), (2, "a Flavor")] {
            let outcome = Outcome::Waiting(what.into());
            server.status = changed(&server, &outcome, &Sighting::Unread, at(second)).unwrap();
            let since = Some(at(second).into());
            assert!(server.status.conditions.iter().all(|condition| condition.last_transition_time == since));
        }
    }

    #[test]
    fn a_vm_that_cannot_be_read_is_unknown_and_one_that_has_gone_is_dropped() {
        let (server, failure) = (available_server(), || Outcome::Transient("down".into()));
        assert_eq!(summary(&server, failure(), Sighting::Unread), (Unknown, True, true));
        assert_eq!(
            summary(&server, Outcome::Unrecoverable("gone".into()), Sighting::Gone),
            (False, False, false)
        );
        assert_eq!(summary(&Server::default(), failure(), Sighting::Unread), (False, True, false));
    }

    #[test]
    fn an_active_vm_is_available_once_its_id_is_stored_and_until_it_is_deleted() {
        let unsaved = Outcome::Transient("the id was not saved".into());
        assert_eq!(summary(&Server::default(), unsaved, active()), (False, True, true));
        let mut server = available_server();
        server.metadata.deletion_timestamp = Some(at(1).into());
        assert_eq!(summary(&server, Outcome::Waiting("deletion".into()), active()), (True, True, true));
    }
}
