//! One suite against a host and against the SDK's test cluster, which must agree on results, writes and objects.

use pintle_sdk::{Untyped, testing::Cluster};
use pintle_tests::{Value, eventually, fixture, json};
use serde::Deserialize;
use twin::Twin;

use super::{desk::Desk, trial::Trial};

const VERSION: &str = "twin.example.com/v1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    kind: String,
    #[serde(default)]
    finalizers: Vec<String>,
    steps: Value,
    told: String,
    writes: Vec<String>,
}

#[derive(Debug, PartialEq)]
struct Run {
    told: String,
    writes: Vec<String>,
    /// The case's object and its child.
    stored: [Value; 2],
}

impl Case {
    fn object(&self) -> Value {
        let mut metadata = json!({"namespace": "default", "name": self.name});
        if !self.finalizers.is_empty() {
            metadata["finalizers"] = json!(self.finalizers);
        }
        json!({"apiVersion": VERSION, "kind": self.kind, "metadata": metadata, "steps": self.steps})
    }

    fn run(&self, error: &str, writes: Vec<String>, get: impl Fn(&str) -> Option<Value>) -> Run {
        let key = format!(" {} default/{}", self.kind, self.name);
        let comparable = |mut object: Value| {
            let metadata = object["metadata"].take();
            let finalizers = metadata["finalizers"].as_array().cloned().unwrap_or_default();
            object["metadata"] = json!([metadata["labels"], finalizers, metadata["generation"]]);
            object
        };
        Run {
            told: error.split(['[', ']']).nth(1).unwrap_or(error).into(),
            writes: writes.iter().map(|write| write.replace(&key, "").replace("-child", " child")).collect(),
            stored: ["", "-child"]
                .map(|end| get(&format!("{}{end}", self.name)).map(comparable).unwrap_or_default()),
        }
    }

    fn natively(&self) -> Run {
        let mut cluster = Cluster::<Twin>::new();
        let pass =
            cluster.add_json::<Untyped>(self.object()).reconcile_with(&self.kind, "default", &self.name);
        let get = |name: &str| match &*self.kind {
            "Split" => cluster.get::<Split>("default", name).map(|object| object.0),
            "Lock" => cluster.get::<Lock>("default", name).map(|object| object.0),
            _ => cluster.get::<Whole>("default", name).map(|object| object.0),
        };
        self.run(
            &pass.result.unwrap_err().to_string(),
            pass.writes.iter().map(ToString::to_string).collect(),
            get,
        )
    }

    fn on_a_host(&self, trial: &Trial) -> Run {
        trial.api.create(self.object());
        let start = format!("{}: default/{} | ", self.kind, self.name);
        let line = eventually("the pass", || {
            trial.process.log.text().lines().find(|line| line.contains(&start)).map(String::from)
        });
        let [_, _, writes, _, error] = line.splitn(5, " | ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let changes =
            writes.split(", ").filter(|write| *write != "no writes" && !write.ends_with("(no change)"));
        self.run(error, changes.map(String::from).collect(), |name| {
            trial.api.try_get((VERSION, &self.kind), name)
        })
    }
}

macro_rules! kinds {
    ($($name:ident),*) => {$(
        #[derive(serde::Serialize, Deserialize)]
        struct $name(Value);

        impl pintle_sdk::Resource for $name {
            const KIND: pintle_sdk::Kind = pintle_sdk::Kind::of(VERSION, stringify!($name), "");
        }
    )*};
}
kinds!(Split, Lock, Whole);

#[test]
fn the_test_cluster_does_as_a_host_does() {
    let cases: Vec<Case> = serde_saphyr::from_str(include_str!("twins.yaml")).unwrap();
    let trial = Trial::start(&Desk::new(), &format!("--plugin '{}'", fixture("twin").display()));
    let mut differences = Vec::new();
    for case in &cases {
        let hosted = case.on_a_host(&trial);
        assert_eq!((&hosted.told, &hosted.writes), (&case.told, &case.writes), "{} on a host", case.name);
        let native = case.natively();
        differences.extend((native != hosted).then(|| format!("{}:\n  {native:?}\n  {hosted:?}", case.name)));
    }
    assert!(differences.is_empty(), "natively, then on a host:\n{}", differences.join("\n"));
}
