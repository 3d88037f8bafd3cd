//! Checks an attempt against the grant.

use std::sync::Arc;

use super::{Session, cached::Cached, metered::Metered};
use crate::{
    capability::arguments::invalid,
    cluster::{Client, Objects, Resource},
    model::{
        CallError, Key, Kind,
        grant::{Attempt, Denial, Scope},
        names,
        rules::Verb,
    },
};

/// One cluster, as one pass may use it.
pub struct Access<'a> {
    pub session: Session<'a>,
    pub client: Client,
    pub scope: &'a Scope,
    pub objects: Box<dyn Objects + 'a>,
    pub is_remote: bool,
}

impl<'a> Access<'a> {
    pub fn local(session: Session<'a>) -> Self {
        let client = session.usage.attach(&session.cluster.client, &session.context.fence);
        let objects = Box::new(Cached { session, server: Metered { session, client: client.clone() } });
        Self { session, client, scope: &session.context.terms.grant.local, objects, is_remote: false }
    }

    pub fn remote(session: Session<'a>, client: &Client) -> Self {
        let client = session.usage.attach(client, &session.context.fence);
        let objects = Box::new(Metered { session, client: client.clone() });
        Self { session, client, scope: &session.context.terms.grant.remote, objects, is_remote: true }
    }

    /// The namespaces that a list of all namespaces goes through.
    pub fn all_scopes(&self, resource: &Resource) -> Result<Vec<String>, CallError> {
        if self.is_remote { Ok(vec![String::new()]) } else { self.session.cluster.all_scopes(resource) }
    }

    pub async fn resolve(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, CallError> {
        names::check_kind(kind).map_err(invalid)?;
        self.check_group(kind)?;
        self.client.resolve(kind).await
    }

    /// Which APIs a cluster has is none of a plugin's business outside its own groups.
    pub fn check_group(&self, kind: &Kind) -> Result<(), CallError> {
        if !self.scope.permissions.mention_group(kind.group()) {
            let plugin = &self.session.context.terms.grant.plugin;
            return Err(self
                .session
                .context
                .terms
                .deny(format!("plugin {plugin:?} may not use {kind}: {}", self.scope.remedy())));
        }
        Ok(())
    }

    pub fn allows(
        &self,
        verb: Verb,
        resource: &Resource,
        subresource: &str,
        key: &Key,
    ) -> Result<(), Denial> {
        let with_subresource;
        let plural = if subresource.is_empty() {
            &resource.plural
        } else {
            with_subresource = format!("{}/{subresource}", resource.plural);
            &with_subresource
        };
        let attempt = Attempt {
            verb,
            group: resource.kind.group(),
            resource: plural,
            namespace: key.namespace(),
            name: key.name(),
        };
        let terms = &self.session.context.terms;
        if self.is_remote { self.scope.check(&terms.grant.plugin, attempt) } else { terms.check(attempt) }
    }

    pub fn check(
        &self,
        verb: Verb,
        resource: &Resource,
        subresource: &str,
        key: &Key,
    ) -> Result<(), CallError> {
        self.allows(verb, resource, subresource, key).map_err(|why| self.session.context.terms.deny(why))
    }
}
