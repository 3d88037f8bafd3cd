//! What the replicas' reports on one plugin add up to.

use std::sync::Arc;

use crate::{
    cluster::Member,
    model::{findings::Findings, sharding::ReplicaStatus},
    rollout::trial::Others,
    util::text::shorten,
};

#[derive(Default)]
pub struct Survey {
    /// What keeps the orders from having been carried out on every shard.
    pub waiting_for: Option<String>,
    pub unowned: usize,
    pub trouble: Option<String>,
    pub findings: Findings,
    pub replicas: Vec<ReplicaStatus>,
    pub others: Others,
    /// The digest of each replica's guards.
    pub guards: Vec<Option<String>>,
}

impl Survey {
    /// `own` is the leader's name, and `of` the number of shards.
    pub fn of(members: &[Arc<Member>], own: &str, of: u32, plugin: &str, orders: &str) -> Self {
        let (mut survey, mut is_owned) = (Self::default(), vec![false; of as usize]);
        for member in members.iter().filter(|member| member.of == of && !member.held.is_empty()) {
            let name = shorten(&member.name, 100);
            for shard in &member.held {
                is_owned.get_mut(*shard as usize).into_iter().for_each(|is_owned| *is_owned = true);
            }
            survey.replicas.push(ReplicaStatus { name: name.clone(), shards: member.held.len() as u32 });
            let report = member.reports.get(plugin);
            report.iter().for_each(|report| survey.findings.add(&report.findings));
            let Some(report) =
                report.filter(|report| report.orders == orders && report.holding == member.holding)
            else {
                survey.waiting_for.get_or_insert_with(|| format!("replica {name}"));
                continue;
            };
            if let Some(pending) = &report.pending {
                survey.waiting_for.get_or_insert_with(|| format!("replica {name} to {pending}"));
            }
            if let Some(trouble) = &report.trouble {
                survey.trouble.get_or_insert_with(|| format!("on replica {name}: {trouble}"));
            }
            survey.guards.push(report.guards.clone());
            if member.name != own {
                survey.others.reports.insert(name, report.canary);
            }
        }
        survey.unowned = is_owned.iter().filter(|is_owned| !**is_owned).count();
        if survey.unowned > 0 {
            survey.waiting_for = Some(format!("replicas to take {} of the {of} shards", survey.unowned));
        }
        survey.others.is_incomplete = survey.waiting_for.is_some();
        survey
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sharding::Report;

    fn member(name: &str, held: &[u32], change: impl FnOnce(&mut Member, &mut Report)) -> Arc<Member> {
        let mut member =
            Member { name: name.into(), holding: 7, held: held.into(), of: 3, ..Member::default() };
        let mut report = Report { orders: "now".into(), holding: 7, ..Report::default() };
        change(&mut member, &mut report);
        member.reports.insert("p".into(), report);
        Arc::new(member)
    }

    #[test]
    fn orders_are_carried_out_only_when_every_shards_owner_says_so_of_these_orders_and_these_shards() {
        let waiting = |change: fn(&mut Member, &mut Report)| {
            let members =
                [member("a", &[0], |_, _| ()), member("b", &[1, 2], change), member("idle", &[], change)];
            Survey::of(&members, "a", 3, "p", "now").waiting_for.unwrap_or_default()
        };
        assert_eq!(waiting(|_, _| ()), "");
        assert_eq!(waiting(|_, report| report.orders = "earlier".into()), "replica b");
        assert_eq!(waiting(|member, _| member.holding += 1), "replica b");
        assert_eq!(waiting(|_, report| report.pending = Some("stop".into())), "replica b to stop");
        assert_eq!(waiting(|member, _| member.held.truncate(1)), "replicas to take 1 of the 3 shards");
        assert_eq!(waiting(|member, _| member.of = 4), "replicas to take 2 of the 3 shards");
    }
}
