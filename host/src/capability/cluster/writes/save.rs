//! `save`.

use std::sync::Arc;

use crate::{
    capability::{
        arguments::invalid,
        cluster::{
            access::Access,
            bodies::{body, check_identity, check_list_edits, key, metadata_text},
            preconditions,
        },
    },
    cluster::{Resource, Save, SaveOptions, hash},
    json::{
        compare::same,
        document::Nulls,
        edit::Edit,
        write::{quoted, with_metadata},
    },
    model::{CallError, rules::Verb},
    sandbox::Reply,
};

impl Access<'_> {
    /// Replies with the `before` for a later save: `after`, at the new version if no one else has written meanwhile.
    pub async fn save(
        &self,
        resource: &Arc<Resource>,
        before: String,
        after: String,
        mut options: SaveOptions,
    ) -> Result<Reply, CallError> {
        let seen = &self.session.usage.seen;
        let (key, edit, original) = {
            let documents = (body(&before)?, body(&after)?);
            let (before, after) = (documents.0.root(), documents.1.root());
            let (Some(uid), Some(version)) =
                (metadata_text(before, "uid"), metadata_text(before, "resourceVersion"))
            else {
                return Err(invalid(
                    "only an object that was read can be saved: its type must keep metadata.uid and resourceVersion",
                ));
            };
            let [namespace, name] =
                ["namespace", "name"].map(|field| metadata_text(before, field).unwrap_or_default());
            let key = key(resource, &namespace, &name)?;
            check_identity(before, Some(resource), &key)?;
            check_identity(after, Some(resource), &key)?;
            let [old, new] = [before, after].map(|view| view.get("metadata"));
            if ["uid", "name", "namespace"]
                .iter()
                .any(|field| !same(old.get(field), new.get(field), Nulls::Absent))
            {
                return Err(invalid("a save cannot change an object's name, namespace or uid"));
            }
            check_list_edits(before, after)?;
            let nulls = if options.keep_nulls { Nulls::Kept } else { Nulls::Absent };
            (
                key,
                Edit::between(resource.has_status, before, after, nulls),
                seen.lock().take(hash(&*uid), &version),
            )
        };
        self.check(Verb::Get, resource, "", &key)?;
        edit.subresources()
            .try_for_each(|subresource| self.check(Verb::Patch, resource, subresource, &key))?;
        if edit.changes_owners {
            preconditions::check_may_change_owners(self, resource, &key)?;
        }
        options.field_manager = self.manager(options.field_manager);
        let (objects, schemas) = (&*self.objects, &self.client.schemas);
        let saved = Save { objects, schemas, resource, key: &key, options: &options, edit: &edit, original }
            .run()
            .await?;
        saved.stored.iter().filter(|_| saved.is_current()).for_each(|stored| seen.lock().add(stored));
        Ok(Reply::Json(with_metadata(body(&after)?.root(), &[("resourceVersion", &quoted(&saved.version))])))
    }
}
