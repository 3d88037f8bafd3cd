use async_trait::async_trait;

use crate::{
    capability::log::{Logger, Volume},
    model::{CallError, Code},
    sandbox::{Call, Reply, Seam},
};

/// The seam for `describe`, `index` and `normalize`, which can only log and read their settings.
pub struct Inert {
    logger: Logger,
    volume: Volume,
    settings: String,
}

impl Inert {
    pub fn new(plugin: &str, settings: &str) -> Self {
        Self { logger: Logger::new(plugin), volume: Volume::default(), settings: settings.into() }
    }
}

#[async_trait]
impl Seam for Inert {
    async fn call(&self, call: Call) -> Result<Reply, CallError> {
        match call {
            Call::Log { level, message, fields } => {
                self.logger.write(&self.volume, None, level, &message, &fields);
                Ok(Reply::Nothing)
            }
            Call::Settings => Ok(Reply::Json(self.settings.clone())),
            call => Err(Code::Forbidden.because(format!("{} cannot be called outside a pass", call.name()))),
        }
    }

    fn crashed(&self, backtrace: Vec<String>) {
        self.logger.crashed(None, &backtrace);
    }
}
