//! Sends a plugin's patch so that it lands only on the object it was meant for, and changes that object's
//! owners only if the plugin may delete it. The API server enforces neither on its own.

use std::sync::Arc;

use super::{access::Access, bodies::changed_pointers};
use crate::{
    cluster::{Action, Freshness, Object, Resource, Write, owners_differ},
    model::{CallError, Code, Key, PatchType, rules::Verb},
};

const ATTEMPTS: usize = 5;

pub fn check_may_change_owners(access: &Access<'_>, resource: &Resource, key: &Key) -> Result<(), CallError> {
    let checked = access.check(Verb::Delete, resource, "", key);
    let why =
        "changing an object's owners needs delete on it, since the garbage collector would do the deleting";
    checked.map_err(|error| Code::Forbidden.because(format!("{why}; {error}")))
}

pub async fn patch(
    access: &Access<'_>,
    mut write: Write,
    uid: Option<String>,
    version: Option<String>,
) -> Result<Option<Arc<Object>>, CallError> {
    let Action::Patch { r#type, subresource, .. } = write.action.clone() else {
        return access.objects.write(write).await;
    };
    let (resource, key) = (write.resource.clone(), write.key.clone());
    if let Some(uid) = &uid {
        write = write.for_uid(uid)?;
    }
    let names_owners = names_owners(&write)?;
    // An apply also removes the owners that it applied before and now leaves out.
    let may_drop_owners = r#type == PatchType::Apply && subresource.is_empty();
    let check_owners =
        (names_owners || may_drop_owners) && access.allows(Verb::Delete, &resource, "", &key).is_err();
    // A subresource ignores the uid in a merge patch or an apply.
    let check_uid = uid.is_some() && !subresource.is_empty() && r#type != PatchType::Json;
    if !check_owners && !check_uid {
        if let Some(version) = &version {
            write = write.at_version(version)?;
        }
        return send(access, write, uid.as_deref()).await;
    }

    for attempt in 1.. {
        // The plugin may know of a re-creation that the cache has yet to hear of.
        let is_meant = |cached: &Arc<Object>| uid.as_ref().is_none_or(|uid| cached.metadata().uid.0 == **uid);
        let at_hand = access
            .objects
            .peek(&resource, &key)
            .filter(|cached| attempt == 1 && version.is_none() && is_meant(cached));
        let current = match at_hand {
            Some(current) => Some(current),
            None => match read(access, &write, &subresource).await {
                Err(error) if error.code == Code::NotFound && may_drop_owners => None,
                read => Some(read?),
            },
        };
        let metadata = current.as_ref().map(|current| current.metadata());
        if uid.as_ref().zip(metadata.as_ref()).is_some_and(|(uid, current)| current.uid.0 != **uid) {
            return Err(created_anew(&resource, &key));
        }
        // An apply creates whatever its resourceVersion says, but this one fits no object that has appeared since.
        let seen = metadata.as_ref().map_or("1", |current| &current.resource_version.0);
        let write = write.clone().at_version(version.as_deref().unwrap_or(seen))?;
        let has_owners = metadata.as_ref().is_some_and(|current| !current.owner_references.is_empty());
        let result = async {
            if let Some(current) = current.as_ref().filter(|_| check_owners && (names_owners || has_owners)) {
                let trial = access.objects.write(Write { dry_run: true, ..write.clone() }).await?;
                if let Some(trial) = trial
                    && owners_differ(current.document()?.root(), trial.document()?.root())
                {
                    check_may_change_owners(access, &resource, &key)?;
                }
            }
            access.objects.write(write).await
        };
        match result.await {
            Err(error) if error.code == Code::Conflict && version.is_none() && attempt < ATTEMPTS => {}
            result => return result,
        }
    }
    unreachable!("the last attempt returns")
}

/// The server calls a wrong uid invalid, as it does a malformed patch. Only a read tells the two apart.
async fn send(
    access: &Access<'_>,
    write: Write,
    uid: Option<&str>,
) -> Result<Option<Arc<Object>>, CallError> {
    let (resource, key) = (write.resource.clone(), write.key.clone());
    match (access.objects.write(write).await, uid) {
        (Err(error), Some(uid)) if error.status == Some(422) => {
            let current =
                access.objects.get(&resource, &key, Freshness { live: true, metadata_only: true }).await;
            let is_another = current.is_ok_and(|current| current.metadata().uid.0 != uid);
            Err(if is_another { created_anew(&resource, &key) } else { error })
        }
        (result, _) => result,
    }
}

fn created_anew(resource: &Resource, key: &Key) -> CallError {
    Code::Conflict.because(format!("{resource} {key} was deleted and created anew"))
}

/// The object that `write` is for. Where RBAC allows the patch but no get, an empty dry run returns it too.
async fn read(access: &Access<'_>, write: &Write, subresource: &str) -> Result<Arc<Object>, CallError> {
    match access.objects.get(&write.resource, &write.key, Freshness::LIVE).await {
        Err(refusal) if refusal.status == Some(403) => {
            let nothing = Write {
                action: Action::merge(subresource),
                body: "{}".into(),
                dry_run: true,
                ..write.clone()
            };
            access.objects.write(nothing).await?.ok_or(refusal)
        }
        result => result,
    }
}

fn names_owners(write: &Write) -> Result<bool, CallError> {
    let document = write.document()?;
    let mut pointers = changed_pointers(document.root());
    Ok(!document.root().get("metadata").get("ownerReferences").is_absent()
        || pointers.any(|pointer| pointer.starts_with("/metadata/ownerReferences")))
}
