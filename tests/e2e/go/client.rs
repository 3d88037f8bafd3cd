//! The conformance table of `tests/go/operator/internal/conformance`, against `client.yaml`.

use pintle_tests::{Api, Kind, Value, json, read_yaml};

use super::site::Site;
use super::{Observed, normalized, object};
use crate::plugins::rig::{CONFIG_MAP, holds};

const PROBE: Kind = ("orchard.example.com/v1", "Probe");
const WRITTEN: [Kind; 4] =
    [("orchard.example.com/v1", "Fruit"), CONFIG_MAP, ("apps/v1", "Deployment"), ("v1", "Pod")];

/// Runs a row in a namespace of its own, and returns that and each step's result.
#[track_caller]
pub fn probe(site: &Site, row: &str, args: Value) -> (Api, Observed) {
    let lab = site.cluster.namespace(&format!("probe-{row}"));
    lab.create(object(PROBE, "probe", json!({"row": row, "args": args})));
    let probe = lab.wait_for(PROBE, "probe", |probe| probe["status"]["results"].is_object());
    let parse = |(step, text): (&String, &Value)| {
        (step.clone(), serde_json::from_str(text.as_str().unwrap()).unwrap())
    };
    (lab, probe["status"]["results"].as_object().unwrap().iter().map(parse).collect())
}

pub fn each_call_gives_what_the_table_says(site: &Site) -> Observed {
    let table = read_yaml("tests/e2e/go/client.yaml").remove(0);
    let table = table.as_object().unwrap();
    let mut rows: Vec<_> = table.keys().map(String::as_str).chain(["http", "process"]).collect();
    rows.sort();
    assert_eq!(probe(site, "unknown", json!({})).1["rows"]["ok"], json!(rows));

    let (mut seen, mut problems) = (Observed::new(), Vec::new());
    for (row, expected) in table {
        let (lab, results) = probe(site, row, json!({}));
        let missing = expected.as_object().unwrap().keys().filter(|step| !results.contains_key(*step));
        problems.extend(missing.map(|step| format!("{row}: {step}\n  did not run")));
        for (step, result) in results {
            let expected = &expected[&step];
            if !fits(&result, expected) {
                problems.push(format!("{row}: {step}\n  expected: {expected}\n  got:      {result}"));
            }
            seen.insert(format!("{row}: {step}"), result);
        }
        for kind in WRITTEN {
            seen.insert(format!("{row}: each stored {}", kind.1), normalized(lab.list(kind).into()));
        }
    }
    // A plugin's results have to equal the process's in full, and that comparison shows more.
    assert!(site.is_plugin() || problems.is_empty(), "{}", problems.join("\n"));
    seen
}

/// Whether `result` is as the head of `client.yaml` explains.
fn fits(result: &Value, expected: &Value) -> bool {
    let Some([class, phrase]) = expected["error"].as_array().map(Vec::as_slice) else {
        return expected.get("ok").zip(result.get("ok")).is_some_and(|(part, whole)| includes(whole, part));
    };
    let error = &result["error"];
    error["is"] == json!(Vec::from_iter(class.as_str())) && holds(&error["message"], phrase.as_str().unwrap())
}

fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().all(|(name, member)| includes(&whole[name], member))
        }
        (Value::Array(items), Value::Array(parts)) => {
            items.len() == parts.len() && items.iter().zip(parts).all(|(item, part)| includes(item, part))
        }
        _ => whole == part,
    }
}
