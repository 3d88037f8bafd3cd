//! Deployments and their Pods as clusters have them, and the state that the controller for them should reach.

mod objects;

use std::{collections::HashMap, ops::Range};

use pintle_tests::{eventually_within, json};

use self::objects::{App, SUMMARY};
use crate::lab::{Lab, PATIENCE, text};

pub const DEPLOYMENTS: &str = "/apis/apps/v1/deployments";
/// A Deployment, and on average nine Pods.
pub const OBJECTS_PER_APP: usize = 10;
const NAMESPACES: [&str; 10] = [
    "payments",
    "search",
    "identity",
    "media",
    "billing",
    "platform",
    "analytics",
    "checkout",
    "support",
    "logistics",
];

pub struct Apps<'a> {
    lab: &'a Lab,
    pub count: usize,
    /// How often things have changed. In odd rounds, some Pods are not ready.
    round: usize,
}

impl<'a> Apps<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        let apps = Self { lab, count: 0, round: 0 };
        apps.touch_settings();
        apps
    }

    /// Adds converged ones.
    pub fn grow_to(&mut self, count: usize) {
        let new = std::mem::replace(&mut self.count, count)..count;
        let objects = new.flat_map(|number| {
            let app = self.app(number);
            let pods: Vec<_> =
                (0..app.replicas).map(|pod| app.pod(pod, self.is_ready(number, pod))).collect();
            pods.into_iter().chain([app.deployment(&self.summary(number))])
        });
        self.lab.store(objects);
        eventually_within(PATIENCE, "the server has taken in the objects", || self.lacking() == 0);
    }

    /// Wakes every Deployment, and changes what none should have.
    pub fn touch_settings(&self) {
        (0..NAMESPACES.len()).for_each(|namespace| self.apply_settings(namespace));
    }

    /// Changes the first namespace's tier, and a Pod of each Deployment in the second. Returns how many Deployments
    /// that puts out of date.
    pub fn change(&mut self) -> usize {
        self.round += 1;
        self.apply_settings(0);
        let pod = |number| self.app(number).pod(0, self.is_ready(number, 0));
        self.lab.store(self.numbers_in(1..2).map(pod));
        self.numbers_in(0..2).count()
    }

    /// How many Deployments do not have the summary that they should.
    pub fn lacking(&self) -> usize {
        let mut wanted: HashMap<_, _> =
            (0..self.count).map(|number| (self.app(number).name, self.summary(number))).collect();
        self.lab.each(DEPLOYMENTS, |deployment| {
            let (name, summary) =
                (text(&deployment["metadata"]["name"]), &deployment["metadata"]["annotations"][SUMMARY]);
            if wanted.get(name).is_some_and(|wanted| summary == wanted) {
                wanted.remove(name);
            }
        });
        wanted.len()
    }

    fn numbers_in(&self, namespaces: Range<usize>) -> impl Iterator<Item = usize> + use<> {
        (0..self.count).filter(move |number| namespaces.contains(&(number % NAMESPACES.len())))
    }

    fn app(&self, number: usize) -> App {
        App::new(number, NAMESPACES[number % NAMESPACES.len()])
    }

    fn is_ready(&self, number: usize, pod: usize) -> bool {
        pod > 0 || number % NAMESPACES.len() != 1 || self.round.is_multiple_of(2)
    }

    fn tier(&self, namespace: usize) -> String {
        format!("tier-{}", if namespace == 0 { self.round } else { 0 })
    }

    fn summary(&self, number: usize) -> String {
        let replicas = self.app(number).replicas;
        let ready = replicas - usize::from(!self.is_ready(number, 0));
        format!("{} {ready}/{replicas}", self.tier(number % NAMESPACES.len()))
    }

    fn apply_settings(&self, namespace: usize) {
        let data = json!({"tier": self.tier(namespace), "touched": fastrand::u64(..).to_string()});
        let settings =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data});
        self.lab.cluster.namespace(NAMESPACES[namespace]).apply(settings);
    }
}
