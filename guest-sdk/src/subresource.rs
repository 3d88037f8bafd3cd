//! Subresources that are objects of another kind than their parent: a Scale, an Eviction, a TokenRequest.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Api, Error, ErrorCode, Key, Resource, Result,
    api::{PRECONDITIONS, call},
    error::unless,
    host::{cluster, remote_cluster},
    json,
};

/// Any type that fits the subresource will do for a body or a reply, `serde_json::Value` included. Ask for these
/// calls with [`Manifest::may_on`](crate::Manifest::may_on).
impl<T: Resource> Api<T> {
    /// Reads a subresource such as `scale`, always live. `None` if there is no such object.
    pub fn get_subresource<R: DeserializeOwned>(&self, name: &str, subresource: &str) -> Result<Option<R>> {
        let key = Key::new(&self.namespace, name).into_host();
        let options = self.options(&[], [("subresource", subresource.into())]);
        let reply = unless(ErrorCode::NotFound, call!(self.get(&key, &options)))?;
        reply.map(|reply| self.parse_subresource(&reply, name, subresource)).transpose()
    }

    /// Posts `body` to a subresource such as `eviction` or `token`, and returns the server's reply. Preconditions
    /// go in the body.
    pub fn create_subresource<R: DeserializeOwned>(
        &self,
        name: &str,
        subresource: &str,
        body: &impl Serialize,
    ) -> Result<R> {
        self.check_unset("create_subresource", PRECONDITIONS)?;
        let target = [("subresource", subresource.into()), ("name", name.into())];
        let (body, options) =
            (json::write_object(body, 0)?, self.options(&["fieldManager", "dryRun"], target));
        self.parse_subresource(&call!(self.create(&self.namespace, &body, &options))?, name, subresource)
    }

    /// Replaces a subresource such as `scale`, and returns it as stored. Its uid and version are preconditions.
    pub fn update_subresource<R: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        subresource: &str,
        body: &R,
    ) -> Result<R> {
        let (key, body) = (Key::new(&self.namespace, name), json::write_object(body, 0)?);
        let reply = self.update_bytes(key, &body, Some(("subresource", subresource.into())))?;
        self.parse_subresource(&reply, name, subresource)
    }

    fn parse_subresource<R: DeserializeOwned>(
        &self,
        reply: &[u8],
        name: &str,
        subresource: &str,
    ) -> Result<R> {
        json::parse(reply, || format!("the {subresource} of {} {name}", self.kind.kind))
    }
}
