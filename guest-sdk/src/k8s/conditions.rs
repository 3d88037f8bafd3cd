use std::time::SystemTime;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};

/// What [`Conditions`](crate::Conditions) can do, for a status that has a list of `k8s-openapi`'s `Condition`.
pub trait ConditionsExt {
    fn condition(&self, r#type: &str) -> Option<&Condition>;

    fn is_true(&self, r#type: &str) -> bool {
        self.condition(r#type).is_some_and(|condition| condition.status == "True")
    }

    /// See [`Conditions::set`](crate::Conditions::set).
    fn set_condition(&mut self, condition: crate::Condition, now: SystemTime);

    fn remove_condition(&mut self, r#type: &str);
}

impl ConditionsExt for Vec<Condition> {
    fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.type_ == r#type)
    }

    fn set_condition(&mut self, condition: crate::Condition, now: SystemTime) {
        let status = format!("{:?}", condition.status);
        let unchanged = self.condition(&condition.r#type).filter(|old| old.status == status);
        let since = unchanged.map(|old| old.last_transition_time.clone());
        let own = condition.last_transition_time.as_ref().and_then(time);
        let last_transition_time =
            own.or(since).or_else(|| time(&now.into())).unwrap_or(Time(Timestamp::MAX));
        let new = Condition {
            type_: condition.r#type,
            status,
            reason: condition.reason,
            message: condition.message,
            observed_generation: Some(condition.observed_generation).filter(|generation| *generation != 0),
            last_transition_time,
        };
        match self.iter_mut().find(|old| old.type_ == new.type_) {
            Some(old) => *old = new,
            None => self.push(new),
        }
    }

    fn remove_condition(&mut self, r#type: &str) {
        self.retain(|condition| condition.type_ != r#type);
    }
}

impl ConditionsExt for Option<Vec<Condition>> {
    fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.as_ref()?.condition(r#type)
    }

    fn set_condition(&mut self, condition: crate::Condition, now: SystemTime) {
        self.get_or_insert_default().set_condition(condition, now);
    }

    fn remove_condition(&mut self, r#type: &str) {
        self.iter_mut().for_each(|conditions| conditions.remove_condition(r#type));
    }
}

fn time(time: &crate::Time) -> Option<Time> {
    time.0.parse().ok().map(Time)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_ends_up_as_the_sdks_own_would(steps in prop::collection::vec(("[AB]", 0..3, "[ab]?", 0..3i64), 1..12)) {
            let (mut own, mut theirs) = (crate::Conditions::default(), Some(Vec::new()));
            for ((r#type, status, reason, generation), tick) in steps.into_iter().zip(1..) {
                let now = UNIX_EPOCH + Duration::from_millis(tick * 700);
                if status == 2 {
                    own.remove(&r#type);
                    theirs.remove_condition(&r#type);
                } else {
                    let condition = crate::Condition::new(&r#type, status == 1, reason).observed(generation);
                    own.set(condition.clone(), now);
                    theirs.set_condition(condition, now);
                }
                prop_assert_eq!(json!(theirs), json!(own));
                prop_assert_eq!(theirs.is_true(&r#type), status == 1);
            }
        }
    }
}
