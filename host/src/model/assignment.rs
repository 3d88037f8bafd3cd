//! Which replica should have which shard. Each works it out from the Leases as it sees them, so it has no state.

use std::collections::BTreeMap;

/// The member that should have each shard, given who has it now. Shares differ by at most one, and as few shards move
/// as can. The answer stays the same while it is being carried out, in whatever order. Empty if there are no members.
pub fn assign<'a, T: Ord + ?Sized>(members: &[&'a T], holders: &[Option<&T>]) -> Vec<&'a T> {
    let mut room: BTreeMap<&T, usize> = members.iter().map(|member| (*member, 0)).collect();
    if room.is_empty() {
        return Vec::new();
    }
    for holder in holders.iter().flatten() {
        room.get_mut(*holder).into_iter().for_each(|held| *held += 1);
    }
    let (least, extra) = (holders.len() / room.len(), holders.len() % room.len());
    // One more goes first to those who would otherwise give one up.
    let mut ranked: Vec<_> = room.values_mut().collect();
    ranked.sort_by_key(|held| **held <= least);
    ranked.into_iter().enumerate().for_each(|(rank, room)| *room = least + usize::from(rank < extra));

    let mut keep = |holder: &T| {
        let member = *room.get_key_value(holder).filter(|(_, room)| **room > 0)?.0;
        *room.get_mut(holder)? -= 1;
        Some(member)
    };
    let kept: Vec<_> = holders.iter().map(|holder| holder.and_then(&mut keep)).collect();
    let mut vacancies = room.into_iter().flat_map(|(member, room)| std::iter::repeat_n(member, room));
    kept.into_iter().filter_map(|keeper| keeper.or_else(|| vacancies.next())).collect()
}
