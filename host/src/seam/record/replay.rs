//! The seam for a replay: answers come from a recording, until the plugin does something else than it did then.

use std::collections::VecDeque;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    json::{document::Document, patch::merge_patch, path, write::with_metadata},
    model::{CallError, Code, Key},
    sandbox::{Call, ClusterCall, EventCall, Operation, Reply, Seam},
    seam::Exchange,
};

pub struct Replay(Mutex<Position>);

struct Position {
    /// The calls that reach outside the plugin, in order.
    script: Vec<Exchange>,
    /// How many of them have been done with.
    done: usize,
    times: VecDeque<u64>,
    random: VecDeque<u64>,
    /// The samples that were refused. Others may differ from the recording's.
    refused_metrics: Vec<(Call, CallError)>,
    settings: String,
    transcript: Vec<String>,
    divergence: Option<Divergence>,
}

/// Where a replay left its recording. A side is `None` if that run had ended by then.
#[derive(Debug)]
pub struct Divergence {
    pub recorded: Option<Call>,
    pub replayed: Option<Call>,
}

impl Replay {
    pub fn new(exchanges: Vec<Exchange>, settings: String) -> Self {
        let numbers = |wanted: Call| {
            let answers =
                exchanges.iter().filter(|exchange| exchange.call == wanted).map(|exchange| &exchange.answer);
            answers
                .filter_map(
                    |answer| if let Some(Ok(Reply::Number(number))) = answer { Some(*number) } else { None },
                )
                .collect()
        };
        let (times, random) = (numbers(Call::Now), numbers(Call::Random));
        let refused_metrics = exchanges
            .iter()
            .filter(|exchange| matches!(exchange.call, Call::Metrics { .. }))
            .filter_map(|exchange| Some((exchange.call.clone(), exchange.answer.clone()?.err()?)))
            .collect();
        let is_aside = |call: &Call| {
            matches!(
                call,
                Call::Now | Call::Random | Call::Settings | Call::Log { .. } | Call::Metrics { .. }
            )
        };
        let script = exchanges.into_iter().filter(|exchange| !is_aside(&exchange.call)).collect();
        Self(Mutex::new(Position {
            script,
            done: 0,
            times,
            random,
            refused_metrics,
            settings,
            transcript: Vec::new(),
            divergence: None,
        }))
    }

    /// A line for each call that agreed, and the first that did not.
    pub fn finish(&self) -> (Vec<String>, Option<Divergence>) {
        let position = &mut *self.0.lock();
        let left_out = position
            .next_effect()
            .map(|index| Divergence { recorded: Some(position.script[index].call.clone()), replayed: None });
        (std::mem::take(&mut position.transcript), position.divergence.take().or(left_out))
    }
}

impl Position {
    fn next_effect(&self) -> Option<usize> {
        (self.done..self.script.len()).find(|index| !is_read(&self.script[*index].call))
    }

    /// Reads may be reordered, repeated or left out between two effects. Effects must come as they did.
    fn find(&mut self, call: &Call) -> Option<Option<Result<Reply, CallError>>> {
        let (effect, wanted) = (self.next_effect(), gist(call));
        let fits = |index: &usize| gist(&self.script[*index].call) == wanted;
        if !is_read(call) {
            let index = effect.filter(fits)?;
            self.done = index + 1;
            return Some(self.script[index].answer.clone());
        }
        let matches: Vec<_> = (self.done..effect.unwrap_or(self.script.len())).filter(fits).collect();
        // The same read may have had different answers. Each is given once, and the last from then on.
        Some(if matches.len() > 1 {
            self.script.remove(matches[0]).answer
        } else {
            self.script[*matches.first()?].answer.clone()
        })
    }
}

#[async_trait]
impl Seam for Replay {
    async fn call(&self, call: Call) -> Result<Reply, CallError> {
        let answer = {
            let position = &mut *self.0.lock();
            match call {
                Call::Settings => return Ok(Reply::Json(position.settings.clone())),
                Call::Random => {
                    return Ok(Reply::Number(
                        position.random.pop_front().unwrap_or_else(|| fastrand::u64(..)),
                    ));
                }
                Call::Now => {
                    let now = position.times.pop_front().unwrap_or_default();
                    // Past the recorded readings the clock creeps on, so that a wait for it ends.
                    if position.times.is_empty() {
                        position.times.push_back(now.saturating_add(100_000));
                    }
                    return Ok(Reply::Number(now));
                }
                Call::Metrics { .. } => {
                    let refusal = position.refused_metrics.iter().find(|(refused, _)| *refused == call);
                    return refusal.map_or(Ok(Reply::Nothing), |(_, error)| Err(error.clone()));
                }
                _ if position.divergence.is_some() => Some(Err(diverged())),
                Call::Log { message, .. } => {
                    position.transcript.push(format!("log: {message}"));
                    return Ok(Reply::Nothing);
                }
                call => match position.find(&call) {
                    Some(answer) => {
                        let failure = answer
                            .as_ref()
                            .and_then(|answer| answer.as_ref().err())
                            .map(|error| format!(": {error}"));
                        position.transcript.push(format!("{}{}", title(&call), failure.unwrap_or_default()));
                        answer.map(|answer| answer.map(|reply| in_own_terms(&call, reply)))
                    }
                    None => {
                        let index = if is_read(&call) { None } else { position.next_effect() };
                        let recorded = index.map(|index| position.script[index].call.clone());
                        position.divergence = Some(Divergence { recorded, replayed: Some(call) });
                        Some(Err(diverged()))
                    }
                },
            }
        };
        match answer {
            Some(answer) => answer,
            None => std::future::pending().await,
        }
    }

    fn crashed(&self, backtrace: Vec<String>) {
        let transcript = &mut self.0.lock().transcript;
        transcript.push("crashed in:".into());
        transcript.extend(backtrace.iter().map(|function| format!("  {function}")));
    }
}

fn diverged() -> CallError {
    Code::Other.because("the recording has no answer to this")
}

pub fn is_read(call: &Call) -> bool {
    matches!(call, Call::StateGet { .. }) || matches!(call, Call::Cluster(call) if call.is_read())
}

/// What cannot be read stands for itself, so that two such bodies are not taken for the same.
fn parsed(json: &str) -> Value {
    if json.is_empty() { Value::Null } else { json.parse().unwrap_or_else(|_| json.into()) }
}

fn metadata<'a>(object: &'a str, field: &str) -> Option<&'a str> {
    path::member(path::member(object, "metadata")?, field)
}

fn metadata_text(object: &str, field: &str) -> String {
    metadata(object, field).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// A save returns the plugin's own view, which a new build may serialise otherwise.
fn in_own_terms(call: &Call, reply: Reply) -> Reply {
    let (Call::Cluster(ClusterCall { operation: Operation::Save { after, .. }, .. }), Reply::Json(recorded)) =
        (call, &reply)
    else {
        return reply;
    };
    let (Ok(after), Some(version)) = (Document::parse(after), metadata(recorded, "resourceVersion")) else {
        return reply;
    };
    Reply::Json(with_metadata(after.root(), &[("resourceVersion", version)]))
}

/// The function, and what it is called on.
pub fn title(call: &Call) -> String {
    let target = match call {
        Call::Cluster(ClusterCall { operation, options, .. }) => match operation {
            Operation::Get { namespace, name }
            | Operation::Patch { namespace, name, .. }
            | Operation::Update { namespace, name, .. }
            | Operation::Delete { namespace, name } => Key::new(namespace, name).to_string(),
            Operation::List { namespace } | Operation::DeleteCollection { namespace } => namespace.clone(),
            Operation::Discover => String::new(),
            Operation::Create { namespace, object: json } => {
                let parent = path::text_member(options, "name").map(Into::into);
                Key::new(namespace, &parent.unwrap_or_else(|| metadata_text(json, "name"))).to_string()
            }
            Operation::Save { before, .. } => {
                Key::new(&metadata_text(before, "namespace"), &metadata_text(before, "name")).to_string()
            }
        },
        Call::Http(request) => format!("{} {}", request.method, request.url),
        Call::Event { reason, .. } | Call::EventOn(EventCall { reason, .. }) => reason.clone(),
        _ => String::new(),
    };
    format!("{} {target}", call.name()).trim_end().into()
}

/// What a call does, however its JSON is spelt and whichever unchanged fields the plugin's types have.
pub fn gist(call: &Call) -> Value {
    let details = match call {
        Call::Cluster(ClusterCall { operation, options, remote, kind }) => {
            let body = match operation {
                Operation::Create { object, .. } | Operation::Update { object, .. } => parsed(object),
                Operation::Patch { r#type, patch, .. } => {
                    json!({format!("{type:?}").to_lowercase(): parsed(patch)})
                }
                Operation::Save { before, after } => {
                    match (Document::parse(before), Document::parse(after)) {
                        (Ok(before), Ok(after)) => {
                            parsed(&merge_patch(before.root(), after.root()).unwrap_or_default())
                        }
                        _ => json!([before, after]),
                    }
                }
                _ => Value::Null,
            };
            let mut options = parsed(options);
            // An SDK adds this by itself, so an older build's recording lacks it.
            options.as_object_mut().map(|options| options.remove("keepNulls"));
            let options = Some(options).filter(|options| *options != json!({}));
            json!({"apiVersion": kind.api_version, "cluster": remote, "options": options, "body": body})
        }
        Call::Http(request) => {
            let body = serde_json::from_slice(&request.body)
                .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&request.body)));
            json!({"headers": request.headers, "body": body})
        }
        Call::Publish { key, value } => json!({"key": key, "value": parsed(value)}),
        other => json!(other),
    };
    json!({"call": title(call), "with": details})
}
