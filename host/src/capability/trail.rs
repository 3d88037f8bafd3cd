//! What one call into a plugin has asked of the outside, kept in order to explain a failure.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::mask::Mask;
use crate::{
    cluster::hash,
    model::{CallError, Key},
    sandbox::{Call, ClusterCall, Operation, Reply},
    util::text::shorten,
};

const MOST_CALLS: usize = 16;
const LONGEST_NAME: usize = 128;
/// Past this, all of an error's text is hidden.
const MOST_SECRET_BYTES: usize = 4 << 20;
const MOST_KEPT: usize = 256;
const MOST_KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Trail(Mutex<Steps>);

#[derive(Default)]
struct Steps {
    reads: usize,
    calls: VecDeque<String>,
    /// Whether the call under way is about a Secret. `None` if it is one that leaves no line.
    is_secret: Option<bool>,
    /// JSON, which is only parsed if the pass fails.
    secrets: Vec<String>,
    secret_bytes: usize,
    has_set_state: bool,
}

/// The latest Secrets of the passes that could hand them on, in `state` or in a reused instance.
#[derive(Default)]
pub struct KeptSecrets(Mutex<VecDeque<(u64, Mask)>>);

impl Trail {
    pub fn begin(&self, call: &Call) {
        let steps = &mut *self.0.lock();
        steps.is_secret = None;
        let line = match call {
            Call::Cluster(asked @ ClusterCall { kind, operation, .. }) => {
                let (namespace, name, body) = parts(operation);
                steps.reads += usize::from(asked.is_read());
                steps.is_secret = Some(kind.is_secret());
                steps.add_secret(body);
                let [namespace, name] = [namespace, name].map(|part| shorten(part, LONGEST_NAME));
                let place = if name.is_empty() { namespace } else { Key::new(&namespace, &name).to_string() };
                format!("{} {place}", call.name())
            }
            // A path may hold a token.
            Call::Http(request) => {
                steps.is_secret = Some(false);
                let origin = url::Url::parse(&request.url).map(|url| url.origin().ascii_serialization());
                shorten(
                    &format!("http.send {} {}", shorten(&request.method, 20), origin.unwrap_or_default()),
                    LONGEST_NAME,
                )
            }
            Call::StateSet { .. } => return steps.has_set_state = true,
            _ => return,
        };
        if steps.calls.len() == MOST_CALLS {
            steps.calls.pop_front();
        }
        steps.calls.push_back(line);
    }

    pub fn end(&self, reply: &Result<Reply, CallError>) {
        let steps = &mut *self.0.lock();
        let Some(line) = steps.is_secret.and(steps.calls.back_mut()) else { return };
        line.truncate(line.trim_end().len());
        match reply {
            Err(error) => *line += &format!(": {:?}", error.code),
            Ok(Reply::Http(response)) => *line += &format!(": {}", response.status),
            Ok(Reply::Json(object)) => steps.add_secret(object),
            Ok(Reply::Page { items, .. }) => items.iter().for_each(|object| steps.add_secret(object)),
            Ok(_) => {}
        }
        steps.is_secret = None;
    }

    pub fn reads(&self) -> usize {
        self.0.lock().reads
    }

    pub fn calls(&self) -> Vec<String> {
        self.0.lock().calls.iter().cloned().collect()
    }

    /// For the Secrets that the plugin can have had in this call, and put into `text`.
    pub fn mask(&self, kept: &KeptSecrets, text: &str) -> Mask {
        let steps = self.0.lock();
        let mut mask =
            if steps.secret_bytes > MOST_SECRET_BYTES { Mask::everything() } else { Mask::default() };
        steps.secrets.iter().for_each(|secret| mask.learn_json(secret));
        kept.0.lock().iter().for_each(|(_, earlier)| mask.learn_for(text, earlier));
        mask
    }

    pub fn hand_on(&self, kept: &KeptSecrets, is_reused: bool) {
        let steps = self.0.lock();
        let outlasts = is_reused || steps.has_set_state;
        for secret in steps.secrets.iter().filter(|_| outlasts) {
            let (id, mut kept) = (hash(secret), kept.0.lock());
            let known =
                kept.iter().position(|(own, _)| *own == id).and_then(|position| kept.remove(position));
            kept.push_front(known.unwrap_or_else(|| {
                let mut mask = Mask::default();
                mask.learn_json(secret);
                (id, mask)
            }));
            let mut bytes = 0;
            let fitting = kept.iter().take(MOST_KEPT).take_while(|(_, mask)| {
                bytes += mask.bytes();
                bytes <= MOST_KEPT_BYTES
            });
            let count = fitting.count();
            kept.truncate(count);
        }
    }
}

impl Steps {
    fn add_secret(&mut self, json: &str) {
        if self.is_secret == Some(true) && !json.is_empty() {
            self.secret_bytes += json.len();
            self.secrets.extend((self.secret_bytes <= MOST_SECRET_BYTES).then(|| json.into()));
        }
    }
}

/// Its namespace, name and body, as far as it has them.
fn parts(operation: &Operation) -> (&str, &str, &str) {
    match operation {
        Operation::Get { namespace, name } | Operation::Delete { namespace, name } => (namespace, name, ""),
        Operation::List { namespace } | Operation::DeleteCollection { namespace } => (namespace, "", ""),
        Operation::Create { namespace, object } => (namespace, "", object),
        Operation::Patch { namespace, name, patch: body, .. }
        | Operation::Update { namespace, name, object: body } => (namespace, name, body),
        Operation::Save { after, .. } => ("", "", after),
        Operation::Discover => ("", "", ""),
    }
}
