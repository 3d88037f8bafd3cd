//! Sends a plugin's write so that it lands only on the object it was meant for, and changes that object's
//! owners only if the plugin may delete it. The API server enforces neither on its own.

use std::sync::Arc;

use super::{access::Access, bodies::changed_pointers};
use crate::{
    cluster::{Action, Freshness, Object, Resource, Write},
    json::edit::owners_differ,
    model::{CallError, Code, Key, PatchType, rules::Verb},
};

const ATTEMPTS: usize = 5;

pub fn check_may_change_owners(access: &Access<'_>, resource: &Resource, key: &Key) -> Result<(), CallError> {
    let checked = access.check(Verb::Delete, resource, "", key);
    let why =
        "changing an object's owners needs delete on it, since the garbage collector would do the deleting";
    checked.map_err(|error| Code::Forbidden.because(format!("{why}; {error}")))
}

pub async fn send(
    access: &Access<'_>,
    mut write: Write,
    mut uid: Option<String>,
    version: Option<String>,
) -> Result<Option<Arc<Object>>, CallError> {
    let (resource, key, subresource) =
        (write.resource.clone(), write.key.clone(), write.action.subresource().to_owned());
    let may = |verb| access.allows(verb, &resource, "", &key).is_ok();
    let r#type = match &write.action {
        Action::Patch { r#type, .. } => Some(*r#type),
        Action::Update { .. } => None,
        _ => return access.objects.write(write).await,
    };
    // An update creates an absent object of some kinds, unless it has a uid.
    if r#type.is_none() && uid.is_none() && subresource.is_empty() && !may(Verb::Create) {
        uid = Some(read(access, &write).await?.metadata().uid.0.into());
    }
    if let Some(uid) = &uid {
        write = write.for_uid(uid)?;
    }
    let names_owners = names_owners(&write)?;
    let may_create = r#type == Some(PatchType::Apply) && subresource.is_empty();
    // An apply also removes the owners that it applied before and now leaves out, and a directive can replace all metadata.
    let may_drop_owners =
        may_create || (matches!(r#type, None | Some(PatchType::Strategic)) && subresource != "scale");
    let check_owners = (names_owners || may_drop_owners) && !may(Verb::Delete);
    // A subresource ignores the uid in a merge patch or an apply.
    let check_uid =
        uid.is_some() && !subresource.is_empty() && !matches!(r#type, None | Some(PatchType::Json));
    if !check_owners && !check_uid {
        if let Some(version) = &version {
            write = write.at_version(version)?;
        }
        return send_for(access, write, uid.as_deref().filter(|_| r#type.is_some())).await;
    }
    // Most kinds refuse an update that has no version, and the one that is added below must not get it past them.
    if r#type.is_none() && version.is_none() {
        access.objects.write(Write { dry_run: true, ..write.clone() }).await?;
    }
    for attempt in 1.. {
        // The plugin may know of a re-creation that the cache has yet to hear of.
        let is_meant = |cached: &Arc<Object>| {
            uid.as_ref().is_none_or(|uid| cached.has_uid(uid))
                && version.as_ref().is_none_or(|version| cached.has_version(version))
        };
        let current =
            match access.objects.peek(&resource, &key).filter(|cached| attempt == 1 && is_meant(cached)) {
                Some(current) => Some(current),
                None => match read(access, &write).await {
                    Err(error) if error.code == Code::NotFound && (may_create || r#type.is_none()) => None,
                    read => Some(read?),
                },
            };
        let metadata = current.as_ref().map(|current| current.metadata());
        if uid.as_ref().zip(metadata.as_ref()).is_some_and(|(uid, current)| current.uid.0 != **uid) {
            return Err(created_anew(&resource, &key));
        }
        // A write that creates does so whatever its resourceVersion says, but this one fits no object that has appeared since.
        let seen = metadata.as_ref().map_or("1", |current| &current.resource_version.0);
        let write = write.clone().at_version(version.as_deref().unwrap_or(seen))?;
        if check_owners && current.is_some() && version.as_ref().is_some_and(|version| version != seen) {
            // The owners at that version are unknown. The dry run is for the server's own account of the conflict.
            access.objects.write(Write { dry_run: true, ..write }).await?;
            return Err(Code::Conflict.because(format!("{resource} {key} has changed since it was read")));
        }
        let has_owners = metadata.as_ref().is_some_and(|current| !current.owner_references.is_empty());
        let result = async {
            if let Some(current) = current.as_ref().filter(|_| check_owners && (names_owners || has_owners))
                && (r#type.is_some() || owners_differ(current.document()?.root(), write.document()?.root()))
            {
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
async fn send_for(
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
async fn read(access: &Access<'_>, write: &Write) -> Result<Arc<Object>, CallError> {
    match access.objects.get(&write.resource, &write.key, Freshness::LIVE).await {
        Err(refusal) if refusal.status == Some(403) && write.action.verb() == Verb::Patch => {
            let nothing = Write {
                action: Action::merge(write.action.subresource()),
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
