//! The `settings` interface, which follows the Secrets of `spec.settingsFrom`.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;

use super::mask::Mask;
use crate::{
    cluster::{Client, Health, Subscription, Watch},
    model::{
        CallError, Code, Key, Kind,
        revision::RevisionStatus,
        settings::{self, SecretSetting},
        source,
    },
};

pub struct Settings {
    source: Arc<Source>,
    _listeners: Vec<Subscription>,
}

struct Source {
    plain: source::Settings,
    secrets: Vec<(SecretSetting, Arc<Watch>)>,
    /// The last that was whole, and why the Secrets as they are now give none.
    current: Mutex<(Arc<Snapshot>, Option<CallError>)>,
}

#[derive(Default)]
pub struct Snapshot {
    pub json: String,
    /// Goes up when a value changes.
    pub generation: u64,
    /// For the values from Secrets.
    pub mask: Mask,
}

impl Settings {
    /// Waits for the Secrets, which it reads as the host.
    pub async fn open(client: &Client, record: &RevisionStatus) -> Result<Arc<Self>, CallError> {
        let mut secrets = Vec::new();
        for setting in &record.settings_from {
            let watch = client.watch_one(&Kind::new("v1", "Secret"), &setting.secret).await?;
            watch.synced().await.map_err(|error| unreadable(setting, error))?;
            secrets.push((setting.clone(), watch));
        }
        let source = Arc::new(Source { plain: record.settings.clone(), secrets, current: Mutex::default() });
        let listen = |(_, watch): &(_, Arc<Watch>)| {
            let source = source.clone();
            watch.listen(move |_| source.refresh())
        };
        let settings = Self { _listeners: source.secrets.iter().map(listen).collect(), source };
        settings.source.refresh();
        settings.check().map(|()| Arc::new(settings))
    }

    pub fn current(&self) -> Arc<Snapshot> {
        self.source.current.lock().0.clone()
    }

    /// Fails while the values may be out of date.
    pub fn check(&self) -> Result<(), CallError> {
        for (setting, watch) in &self.source.secrets {
            if let Health::Failing(error) = watch.health() {
                return Err(unreadable(setting, error));
            }
        }
        self.source.current.lock().1.clone().map_or(Ok(()), Err)
    }
}

impl Source {
    fn refresh(&self) {
        let (snapshot, trouble) = &mut *self.current.lock();
        let values =
            self.secrets.iter().map(|(setting, watch)| value(setting, watch)).collect::<Result<Vec<_>, _>>();
        *trouble = values.as_ref().err().cloned();
        let Ok(values) = values else { return };
        let texts =
            self.secrets.iter().zip(&values).map(|((setting, _), value)| (&setting.path, value.as_str()));
        let json = settings::filled(&self.plain, texts).to_string();
        if json != snapshot.json {
            let mut mask = Mask::default();
            values.iter().for_each(|value| mask.learn_text(value));
            *snapshot = Arc::new(Snapshot { json, generation: snapshot.generation + 1, mask });
        }
    }
}

fn value(setting: &SecretSetting, watch: &Watch) -> Result<String, CallError> {
    let lacking = |why: String| unreadable(setting, Code::NotFound.because(why));
    let secret = watch.store().get(&Key::new(&setting.secret.namespace, &setting.secret.name));
    let secret = secret.ok_or_else(|| lacking("there is no such Secret".into()))?;
    let document = secret.document()?;
    let encoded = document
        .root()
        .get("data")
        .get(&setting.key)
        .as_str()
        .ok_or_else(|| lacking(format!("it has no key {:?}", setting.key)))?;
    let text = BASE64_STANDARD.decode(&*encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| lacking(format!("its key {:?} is not UTF-8 text", setting.key)))
}

fn unreadable(SecretSetting { secret, path, .. }: &SecretSetting, error: CallError) -> CallError {
    let message = format!(
        "cannot read the setting {path} from the Secret {}/{}: {error}",
        secret.namespace, secret.name
    );
    CallError { message, ..error }
}
