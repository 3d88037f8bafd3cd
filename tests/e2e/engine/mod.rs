//! Triggers, reads, saves, the queue and watch supervision, also under faults.

mod apis;
mod bench;
mod crashes;
mod events;
mod filters;
mod guards;
mod kept_data;
mod large_caches;
mod large_lists;
mod options;
mod outages;
mod own_writes;
mod patches;
mod queue;
mod races;
mod reads;
mod saves;
mod script;
mod triggers;
mod watches;
