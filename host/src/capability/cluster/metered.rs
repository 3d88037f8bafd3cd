use std::sync::Arc;

use async_trait::async_trait;

use super::Session;
use crate::{
    cluster::{Client, Freshness, Object, Objects, Page, Query, Resource, Write},
    model::{CallError, Key, rules::Verb},
};

/// A server, with the plugin's requests counted and its writes held to its rate.
pub struct Metered<'a> {
    pub session: Session<'a>,
    pub client: Client,
}

#[async_trait]
impl Objects for Metered<'_> {
    async fn get(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        freshness: Freshness,
    ) -> Result<Arc<Object>, CallError> {
        self.session.context.terms.stats.api_requests(Verb::Get).inc();
        self.client.get(resource, key, freshness).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Page, CallError> {
        let asked = (Arc::as_ptr(&self.client.api).addr(), resource.kind.clone(), query.clone());
        let kept = self.session.usage.leftovers.lock().take(&asked);
        let whole = match kept {
            Some(page) => page,
            None => {
                self.session.context.terms.stats.api_requests(Verb::List).inc();
                self.client.list(resource, query).await?
            }
        };
        Ok(self.session.usage.leftovers.lock().split(asked, whole))
    }

    async fn subresource(
        &self,
        resource: &Arc<Resource>,
        key: &Key,
        name: &str,
    ) -> Result<Arc<Object>, CallError> {
        self.session.context.terms.stats.api_requests(Verb::Get).inc();
        self.client.subresource(resource, key, name).await
    }

    async fn write(&self, write: Write) -> Result<Option<Arc<Object>>, CallError> {
        self.session.context.pace().await?;
        let (verb, subresource) = (write.action.verb(), write.action.subresource());
        self.session.context.terms.stats.api_requests(verb).inc();
        let what = format!("{} {} {} {subresource}", verb.as_str(), write.resource.kind.kind, write.key);
        let dry_run = write.dry_run;
        let before = match self.client.compares_writes && matches!(verb, Verb::Patch | Verb::Update) {
            true => self.client.get(&write.resource, &write.key, Freshness::LIVE).await.ok(),
            false => None,
        };
        let stored = self.client.write(write).await?;
        if !dry_run {
            // The write that lets an object go is answered with its old version too.
            let is_idle = before.zip(stored.as_ref()).is_some_and(|(before, after)| {
                before.version == after.version && !after.metadata().is_final()
            });
            let remark = if is_idle { " (no change)" } else { "" };
            self.session.usage.writes.lock().push([what.trim_end(), remark].concat());
        }
        Ok(stored)
    }
}
