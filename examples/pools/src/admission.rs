//! Defaults and validates Pools. The API server converts a v2 request first, so v1 is all that these need to know.

use pintle_sdk::{operator::Admission, prelude::*};

use crate::v1::{DEFAULT_REPLICAS, Pool};

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

pub fn default(pool: &mut Pool, _: &Admission) -> Result<()> {
    pool.spec.replicas.get_or_insert(DEFAULT_REPLICAS);
    pool.spec.maintenance.get_or_insert("sun 03:00".into());
    Ok(())
}

pub fn validate(pool: &Pool, request: &Admission) -> Result<()> {
    let Some(text) = pool.spec.maintenance.as_ref().filter(|text| !is_window(text)) else { return Ok(()) };
    let flaw = format!(
        "spec.maintenance: {text:?} is not a day and a time: use mon to sun and HH:MM, as in \"tue 03:00\""
    );
    // Refusing what is already stored would block every other edit, the removal of a finalizer included.
    if request.old::<Pool>()?.is_some_and(|old| old.spec.maintenance == pool.spec.maintenance) {
        request.warn(flaw);
        return Ok(());
    }
    Err(Error::new(flaw))
}

fn is_window(text: &str) -> bool {
    let is_below = |digits: &str, limit| {
        digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit()) && digits < limit
    };
    let Some((day, time)) = text.split_once(' ') else { return false };
    DAYS.contains(&day)
        && time.split_once(':').is_some_and(|(hour, minute)| is_below(hour, "24") && is_below(minute, "60"))
}
