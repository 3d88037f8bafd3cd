//! Which of a plugin's keys this replica has.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    cluster::{Fence, Permit, Tenure},
    model::{Key, sharding::Sharding},
};

#[derive(Clone, Default)]
pub enum Share {
    /// The plugin is not sharded.
    #[default]
    All,
    /// The way in which it is sharded is about to change.
    Nothing,
    Shards {
        by: Sharding,
        of: u32,
        tenures: Arc<BTreeMap<u32, Arc<Tenure>>>,
    },
}

impl Share {
    /// Whoever has it.
    pub fn shard_of(&self, key: &Key) -> Option<u32> {
        if let Self::Shards { by, of, .. } = self { Some(by.shard(key, *of)) } else { None }
    }

    pub fn has(&self, key: &Key) -> bool {
        matches!(self, Self::All) || self.tenure(key).is_some()
    }

    /// Whether the key has been here without a break since `earlier`.
    pub fn has_kept(&self, earlier: &Self, key: &Key) -> bool {
        match (self.tenure(key), earlier.tenure(key)) {
            (Some(own), Some(earlier)) => Arc::ptr_eq(own, earlier),
            _ => matches!((self, earlier), (Self::All, Self::All)),
        }
    }

    /// Whether it has keys that `earlier` lacked.
    pub fn exceeds(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Nothing, _) | (Self::All, Self::All) => false,
            (Self::Shards { by, tenures, .. }, Self::Shards { by: before, tenures: had, .. })
                if by == before =>
            {
                tenures.iter().any(|(shard, own)| had.get(shard).is_none_or(|had| !Arc::ptr_eq(own, had)))
            }
            _ => true,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let count = |share: &Self| if let Self::Shards { of, .. } = share { *of } else { 0 };
        !self.exceeds(other) && !other.exceeds(self) && count(self) == count(other)
    }

    /// `None` if the key is not this replica's to work on now.
    pub fn permit(&self, key: &Key, leaders: &Fence) -> Option<Permit> {
        if let Self::All = self { Some(Permit::of_leader(leaders)) } else { self.tenure(key)?.permit() }
    }

    /// Keeps all of its shards from being released.
    pub fn detain(&self) -> Vec<Permit> {
        let Self::Shards { tenures, .. } = self else { return Vec::new() };
        tenures.values().map(Tenure::detain).collect()
    }

    pub fn tenure(&self, key: &Key) -> Option<&Arc<Tenure>> {
        let Self::Shards { by, of, tenures } = self else { return None };
        tenures.get(&by.shard(key, *of))
    }
}
