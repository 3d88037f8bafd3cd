//! Converts Pools. Text from before the validating webhook may be stored, so any text has to survive both ways.

use pintle_sdk::prelude::*;

use crate::{v1, v2};

pub fn to_v2(v1::Pool { metadata, spec, status }: v1::Pool) -> Result<v2::Pool> {
    let maintenance = spec.maintenance.map(|text| match text.split_once(' ') {
        Some((day, time)) => v2::Maintenance { day: day.into(), time: Some(time.into()) },
        None => v2::Maintenance { day: text, time: None },
    });
    Ok(v2::Pool { metadata, spec: v2::PoolSpec { replicas: spec.replicas, maintenance }, status })
}

pub fn to_v1(v2::Pool { metadata, spec, status }: v2::Pool) -> Result<v1::Pool> {
    let maintenance = spec.maintenance.map(|v2::Maintenance { day, time }| match time {
        Some(time) => format!("{day} {time}"),
        None => day,
    });
    Ok(v1::Pool { metadata, spec: v1::PoolSpec { replicas: spec.replicas, maintenance }, status })
}
