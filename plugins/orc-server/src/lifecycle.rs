//! The steps of a pass over a live Server, and over a terminating one.

use std::time::Duration;

use pintle_sdk::prelude::*;

use crate::{
    FINALIZER, FINALIZER_MANAGER, create,
    nova::{Found, Nova, Vm},
    reply,
    status::{Outcome, Sighting, Step},
    types::{Server, VmFilter},
};

const POLL: Duration = Duration::from_secs(15);
const DELETION_POLL: Duration = Duration::from_secs(1);

pub struct Pass<'a> {
    server: &'a Server,
    cx: &'a Context,
    sighting: Sighting,
}

impl<'a> Pass<'a> {
    pub fn run(server: &'a Server, cx: &'a Context) -> (Outcome, Sighting) {
        let mut pass = Self { server, cx, sighting: Sighting::Unread };
        let (Ok(outcome) | Err(outcome)) =
            if server.is_terminating() { pass.tear_down() } else { pass.provide() };
        (outcome, pass.sighting)
    }

    fn provide(&mut self) -> Step<Outcome> {
        let (server, cx) = (self.server, self.cx);
        server.check().map_err(|error| Outcome::Invalid(error.to_string()))?;
        let api = || cx.api::<Server>().if_uid(&server.metadata.uid);
        let mut nova = Nova::connect(server, cx)?;
        if !server.has_finalizer(FINALIZER) {
            let patch = Patch::Apply(json!({"metadata": {"finalizers": [FINALIZER]}}));
            api().field_manager(FINALIZER_MANAGER).force().patch(server.name(), &patch)?;
        }
        let vm = self.find_or_create(&mut nova)?;
        self.sighting = Sighting::Seen(vm.clone());
        // A write of its own, so that no later apply of the status can drop it.
        if server.status.id.is_none() {
            api()
                .subresource("status")
                .patch(server.name(), &Patch::Merge(json!({"status": {"id": vm.id}})))?;
        }
        Ok(judge(&vm))
    }

    fn find_or_create(&mut self, nova: &mut Nova) -> Step<Vm> {
        let Server { spec, status, .. } = self.server;
        if let Some(id) = status.id.as_ref().or(spec.import.id.as_ref()) {
            let vm = self.saw(nova.show(id)?);
            return vm.ok_or_else(|| Outcome::Unrecoverable(format!("OpenStack has no VM with the id {id}")));
        }
        let filter = match &spec.import.filter {
            filter if *filter != VmFilter::default() => filter.clone(),
            _ if self.server.is_managed() => VmFilter::named(self.server.vm_name()),
            _ => {
                let why = "an unmanaged Server needs spec.import, with an id or a filter that is not empty";
                return Err(Outcome::Invalid(why.into()));
            }
        };
        // Adoption by name is also the recovery from a create whose reply, or whose id, was lost.
        match nova.find(&filter)? {
            Found::One(vm) => Ok(vm),
            Found::Several => Err(Outcome::Invalid(several(&filter))),
            Found::None if self.server.is_managed() => nova.create(&create::request(self.server, self.cx)?),
            Found::None => Err(Outcome::Polling(format!("waiting for a VM {filter} to import"), POLL)),
        }
    }

    fn tear_down(&mut self) -> Step<Outcome> {
        let (server, cx) = (self.server, self.cx);
        if let Some(other) = server.metadata.finalizers.iter().find(|finalizer| *finalizer != FINALIZER) {
            if let Some(id) = &server.status.id {
                self.saw(Nova::connect(server, cx)?.show(id)?);
            }
            return Ok(Outcome::Waiting(format!("waiting for the finalizer {other} to be removed")));
        }
        if !server.takes_its_vm_along() {
            return self.release();
        }
        let mut nova = Nova::connect(server, cx)?;
        let by_name = VmFilter::named(server.vm_name());
        let vm = match &server.status.id {
            Some(id) => nova.show(id)?,
            None => match nova.find(&by_name)? {
                Found::None => None,
                Found::One(vm) => Some(vm),
                Found::Several => return Err(Outcome::Stuck(several(&by_name))),
            },
        };
        match self.saw(vm) {
            Some(vm) if vm.state() == "SOFT_DELETED" => {
                Ok(Outcome::Polling("waiting for OpenStack to reclaim the soft-deleted VM".into(), POLL))
            }
            Some(vm) if nova.delete(&vm.id)? => {
                Ok(Outcome::Polling("waiting for OpenStack to delete the VM".into(), DELETION_POLL))
            }
            _ => self.release(),
        }
    }

    /// An edit, since an apply would do nothing if another field manager owned the finalizer.
    fn release(&self) -> Step<Outcome> {
        let api = self.cx.api().field_manager(FINALIZER_MANAGER);
        api.edit(&mut self.server.clone(), |server| server.remove_finalizer(FINALIZER))?;
        Ok(Outcome::Released)
    }

    fn saw(&mut self, vm: Option<Vm>) -> Option<Vm> {
        self.sighting = vm.clone().map_or(Sighting::Gone, Sighting::Seen);
        vm
    }
}

fn several(filter: &VmFilter) -> String {
    format!("OpenStack has more than one VM {filter}")
}

fn judge(vm: &Vm) -> Outcome {
    match (vm.state(), vm.fault["message"].as_str()) {
        ("ACTIVE", _) => Outcome::Active,
        ("ERROR", None) => Outcome::Unrecoverable("the VM is in ERROR".into()),
        ("ERROR", Some(fault)) => {
            Outcome::Unrecoverable(format!("the VM is in ERROR: {}", reply::tidy(fault)))
        }
        _ => Outcome::Polling("waiting for the VM to be ACTIVE".into(), POLL),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_active_and_error_end_the_polling() {
        let judged = |vm| judge(&serde_json::from_value(vm).unwrap());
        assert_eq!(judged(json!({"id": "1", "status": "ACTIVE"})), Outcome::Active);
        assert_eq!(
            judged(json!({"id": "1", "status": "ERROR", "fault": {"message": "No valid host"}})),
            Outcome::Unrecoverable("the VM is in ERROR: No valid host".into())
        );
        for state in [json!("BUILD"), json!("SHUTOFF"), json!("NOVEL"), json!(null)] {
            assert!(matches!(judged(json!({"id": "1", "status": state})), Outcome::Polling(_, POLL)));
        }
    }
}
