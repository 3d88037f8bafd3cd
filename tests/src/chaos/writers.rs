//! Whether each write in the audit log came from the one replica that had the right to make it.

use std::collections::{HashMap, HashSet};

use crate::Value;
use crate::api::text;
use crate::installation::shard;

/// How many shards there are, and which of them it is.
type Shard = (u32, u32);

#[derive(Default)]
pub struct Writers {
    /// How often a key, or without shards every key, has changed hands.
    pub changes: usize,
    is_sharded: bool,
    leader: Option<String>,
    past_leaders: HashSet<String>,
    arrivals: u64,
    /// By their ids, the unanswered updates of shards' Leases: who sent each, and when it arrived.
    claims: HashMap<String, (Shard, String, u64)>,
    /// The last successful update of each.
    owners: HashMap<Shard, (String, u64)>,
}

impl Writers {
    pub fn new(is_sharded: bool) -> Writers {
        Writers { is_sharded, ..Writers::default() }
    }

    pub fn observe(&mut self, event: &Value) -> Result<(), String> {
        let (user, object) = (text(&event["user"], "username"), &event["objectRef"]);
        if object["resource"] == "leases" {
            self.observe_lease(user, event);
            return Ok(());
        }
        if !self.is_sharded {
            return self.observe_leader(user);
        }
        // A create has no name yet. The oracle would see its child twice, and the save that follows has one.
        let Some(order) = object["name"].as_str().and_then(|name| name.split('-').next()) else {
            return Ok(());
        };
        let key = format!("{}/{order}", text(object, "namespace"));
        let count = self.owners.iter().max_by_key(|(_, (_, arrival))| arrival).map(|((count, _), _)| *count);
        let owner = count.and_then(|count| self.owners.get(&(count, shard(&key, count))));
        // The answer may be logged after the replica has acted on it.
        let is_claiming = |((count, number), claimant, _): &(Shard, String, u64)| {
            claimant == user && shard(&key, *count) == *number
        };
        match owner.is_some_and(|(owner, _)| owner == user) || self.claims.values().any(is_claiming) {
            true => Ok(()),
            false => Err(format!("the shard of {key} was with {owner:?}")),
        }
    }

    fn observe_lease(&mut self, user: &str, event: &Value) {
        let (id, name) = (text(event, "auditID"), text(&event["objectRef"], "name"));
        let Some((number, count)) =
            name.strip_prefix("pintle-shard-").and_then(|rest| rest.split_once("-of-"))
        else {
            return;
        };
        if event["stage"] == "RequestReceived" {
            self.arrivals += 1;
            let shard = (count.parse().expect("a count"), number.parse().expect("a number"));
            self.claims.insert(id.into(), (shard, user.into(), self.arrivals));
        } else if let Some((shard, user, arrival)) = self.claims.remove(id)
            && event["responseStatus"]["code"] == 200
            && self.owners.get(&shard).is_none_or(|(_, known)| *known < arrival)
        {
            let earlier = self.owners.insert(shard, (user.clone(), arrival));
            self.changes += usize::from(earlier.is_some_and(|(earlier, _)| earlier != user));
        }
    }

    /// A process leads only once.
    fn observe_leader(&mut self, user: &str) -> Result<(), String> {
        if self.past_leaders.contains(user) {
            return Err(format!("{:?} had taken over", self.leader));
        }
        if self.leader.as_deref() != Some(user) {
            self.past_leaders.extend(self.leader.replace(user.into()));
            self.changes = self.past_leaders.len();
        }
        Ok(())
    }
}
