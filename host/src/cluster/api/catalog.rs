//! Finds resources by the names that people and RBAC rules use, which have no version.

use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};

use super::{Api, Request};
use crate::model::{CallError, Code, Kind};

/// The resources that the groups which are `wanted` serve, each at one version, the preferred one if it can be.
/// A group that is out of service has none.
pub async fn resources(
    api: &Api,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(Kind, APIResource)>, CallError> {
    let listed: APIGroupList = api.fetch(Request::get("/apis")).await?;
    // The server lists a group's versions in its order of preference.
    let versions = listed.groups.iter().filter(|group| wanted(&group.name)).flat_map(|group| &group.versions);
    let core = wanted("").then(|| "/api/v1".to_owned());
    let paths = core.into_iter().chain(versions.map(|version| format!("/apis/{}", version.group_version)));
    let lists = paths.map(|path| async {
        match api.fetch::<APIResourceList>(Request::get(path)).await {
            Err(error) if error.code == Code::NotFound || error.status == Some(503) => Ok(Default::default()),
            result => result,
        }
    });
    let mut found: Vec<(Kind, APIResource)> = Vec::new();
    for list in try_join_all(lists).await? {
        for resource in list.resources.into_iter().filter(|resource| !resource.name.contains('/')) {
            let kind = Kind::new(&list.group_version, &resource.kind);
            if !found.iter().any(|(known, _)| known.same_objects(&kind)) {
                found.push((kind, resource));
            }
        }
    }
    Ok(found)
}
