//! The calls that write. Each holds only text while it waits, so what it costs the host follows its bytes.

mod create;
mod delete;
mod patch;
mod save;
mod update;

use super::{access::Access, bodies::body, preconditions};
use crate::{
    cluster::{Resource, Write},
    json::schema::{Schema, Shape, without_refused_nulls},
    model::CallError,
    sandbox::Reply,
};

impl Access<'_> {
    async fn with_allowed_nulls(&self, resource: &Resource, object: &str) -> Result<String, CallError> {
        let schema = self.client.schemas.get(&resource.kind).await;
        Ok(without_refused_nulls(
            body(object)?.root(),
            schema.as_deref().map_or(Shape::unknown(), Schema::root),
        ))
    }

    fn manager(&self, named: String) -> String {
        if named.is_empty() { self.session.context.terms.field_manager() } else { named }
    }

    async fn send(
        &self,
        write: Write,
        uid: Option<String>,
        version: Option<String>,
    ) -> Result<Reply, CallError> {
        // Either would have the uid and version of the stored object, but not its contents.
        let is_as_stored = !write.dry_run && !write.action.has_own_kind();
        let reply = preconditions::send(self, write, uid, version).await?;
        Ok(Reply::Json(reply.map_or_else(|| "{}".into(), |object| self.hand_out(&object, is_as_stored))))
    }
}
