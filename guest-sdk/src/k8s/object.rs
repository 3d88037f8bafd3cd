use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use self::metadata::{HasMetadata, of, of_mut};
use crate::{Key, Owner, Resource};

/// What [`Object`](crate::Object) is to the SDK's own types: shortcuts into the metadata. Changes stay in memory until
/// the object is saved. No name here is also in kube's `ResourceExt`.
pub trait ObjectExt: Resource + HasMetadata {
    fn name(&self) -> &str {
        of(self).name.as_deref().unwrap_or_default()
    }

    fn key(&self) -> Key {
        Key::new(of(self).namespace.as_deref().unwrap_or_default(), self.name())
    }

    /// For [`Condition::observed`](crate::Condition::observed).
    fn generation(&self) -> i64 {
        of(self).generation.unwrap_or_default()
    }

    fn label(&self, name: &str) -> Option<&str> {
        of(self).labels.as_ref()?.get(name).map(String::as_str)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        of(self).annotations.as_ref()?.get(name).map(String::as_str)
    }

    /// Whether it has been deleted and only finalizers keep it.
    fn is_terminating(&self) -> bool {
        of(self).deletion_timestamp.is_some()
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        of(self).finalizers.iter().flatten().any(|present| present == finalizer)
    }

    /// Call [`Context::save`](crate::Context::save) before doing what the finalizer is there to undo.
    fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            of_mut(self).finalizers.get_or_insert_default().push(finalizer.into());
        }
    }

    fn remove_finalizer(&mut self, finalizer: &str) {
        if let Some(finalizers) = &mut of_mut(self).finalizers {
            finalizers.retain(|present| present != finalizer);
        }
    }

    /// The first owner with the group and kind of `T`.
    fn owner<T: Resource>(&self) -> Option<&OwnerReference> {
        let mut owners = of(self).owner_references.iter().flatten();
        owners.find(|owner| T::KIND.is_at_any_version(&owner.api_version, &owner.kind))
    }

    /// Compares uids, so an earlier object of the same name does not count.
    fn is_owned_by<Family>(&self, owner: &impl Owner<Family>) -> bool {
        let uid = owner.as_owner().uid;
        of(self).owner_references.iter().flatten().any(|reference| reference.uid == uid)
    }

    /// Adds `owner` as the controlling owner.
    fn add_owner<Family>(&mut self, owner: &impl Owner<Family>) {
        let crate::OwnerReference { api_version, kind, name, uid, .. } = owner.as_owner();
        let owners = of_mut(self).owner_references.get_or_insert_default();
        match owners.iter_mut().find(|reference| reference.uid == uid) {
            Some(present) => present.controller = Some(true),
            None => owners.push(OwnerReference {
                api_version,
                kind,
                name,
                uid,
                controller: Some(true),
                block_owner_deletion: None,
            }),
        }
    }
}

impl<T: Resource + HasMetadata> ObjectExt for T {}

impl<T: ObjectExt> Owner<ObjectMeta> for T {
    fn as_owner(&self) -> crate::OwnerReference {
        let kind = <T as Resource>::KIND;
        crate::OwnerReference {
            api_version: kind.api_version().into(),
            kind: kind.name().into(),
            name: self.name().into(),
            uid: of(self).uid.clone().unwrap_or_default(),
            controller: true,
            block_owner_deletion: false,
        }
    }
}

#[cfg(feature = "kube")]
mod metadata {
    pub use kube_core::Resource as HasMetadata;

    use super::ObjectMeta;

    pub fn of(object: &impl HasMetadata) -> &ObjectMeta {
        object.meta()
    }

    pub fn of_mut(object: &mut impl HasMetadata) -> &mut ObjectMeta {
        object.meta_mut()
    }
}

#[cfg(not(feature = "kube"))]
mod metadata {
    use super::ObjectMeta;

    pub trait HasMetadata: k8s_openapi::Metadata<Ty = ObjectMeta> {}

    impl<T: k8s_openapi::Metadata<Ty = ObjectMeta>> HasMetadata for T {}

    pub fn of(object: &impl HasMetadata) -> &ObjectMeta {
        object.metadata()
    }

    pub fn of_mut(object: &mut impl HasMetadata) -> &mut ObjectMeta {
        object.metadata_mut()
    }
}
