//! The process's limit on open files, which counts every connection.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For a system that has no hard limit, and refuses to have no soft one.
const FALLBACK: u64 = 10_240;

/// Raises the soft limit, commonly 1024 for the sake of `select`, to the hard one. Each watch takes a connection.
pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.map(|current| current.max(maximum.unwrap_or(FALLBACK)));
    setrlimit(Resource::Nofile, Rlimit { current: raised, maximum }).ok();
}

pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
