//! Asks the API server whether the host, and a plugin's ServiceAccount, have the access that a revision needs.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::{
    capability::scopes,
    cluster::{
        Api,
        access::{Need, may},
    },
    model::{
        grant::Grant,
        status::{Reason, Verdict},
    },
    rollout::{Host, environment::Resolved},
};

const AT_ONCE: usize = 8;
/// Over all plugins. Each review under way takes a connection, which then stays open with its buffers.
static REVIEWS: Semaphore = Semaphore::const_new(2 * AT_ONCE);

pub async fn check_host(host: &Host, grant: &Grant, resolved: &Resolved) -> Result<(), Verdict> {
    let mut needs = to_watch(grant, resolved);
    match &grant.service_account {
        Some(account) => {
            let (namespace, name) = (account.namespace.clone(), account.name.clone());
            needs.insert(Need {
                verb: "impersonate",
                group: String::new(),
                resource: "serviceaccounts".into(),
                namespace,
                name,
            });
        }
        None => needs.extend(granted(grant)),
    }
    require(&host.client.api, needs, "the host's own RBAC", "Apply the roles that `pintle scaffold` prints")
        .await
}

/// Cached objects reach a plugin without a request in its account's name, so that is checked here instead.
pub async fn check_account(host: &Host, grant: &Grant, resolved: &Resolved) -> Result<(), Verdict> {
    let Some(account) = &grant.service_account else { return Ok(()) };
    let api = host.client.api.impersonating(account).map_err(|error| Reason::InvalidPlugin.because(error))?;
    let who = format!("ServiceAccount {}/{}", account.namespace, account.name);
    require(&api, to_watch(grant, resolved), &who, "Bind it to a role that has them").await
}

fn to_watch(grant: &Grant, resolved: &Resolved) -> BTreeSet<Need> {
    let mut needs = BTreeSet::new();
    for resource in resolved.iter().flatten() {
        for namespace in scopes(resource, &grant.local.namespaces) {
            let (group, resource) = (resource.kind.group().into(), resource.plural.clone());
            let list = Need { verb: "list", group, resource, namespace, name: String::new() };
            needs.extend([Need { verb: "watch", ..list.clone() }, list]);
        }
    }
    needs
}

/// A cluster-wide binding also answers for a namespace, so the scope of each kind need not be known.
fn granted(grant: &Grant) -> Vec<Need> {
    let or_any = |names: Option<&BTreeSet<String>>| {
        names.filter(|names| !names.is_empty()).cloned().unwrap_or_else(|| [String::new()].into())
    };
    let mut needs = Vec::new();
    for permission in grant.local.permissions.iter() {
        for namespace in or_any(grant.local.namespaces.as_ref()) {
            needs.extend(or_any(Some(&permission.names)).into_iter().map(|name| Need {
                verb: permission.verb.as_str(),
                group: permission.group.clone(),
                resource: permission.resource.clone(),
                namespace: namespace.clone(),
                name,
            }));
        }
    }
    needs
}

async fn require(api: &Api, needs: BTreeSet<Need>, who: &str, remedy: &str) -> Result<(), Verdict> {
    let reviews = stream::iter(needs).map(|need| async move {
        let _turn = REVIEWS.acquire().await;
        may(api, &need).await.map(|allowed| (!allowed).then(|| need.to_string()))
    });
    let lacking: Vec<_> = reviews.buffered(AT_ONCE).try_collect().await.map_err(|error| {
        if error.status == Some(403) { Reason::PermissionsMissing } else { Reason::Degraded }
            .because(format!("cannot review {who}: {error}"))
    })?;
    let lacking: Vec<_> = lacking.into_iter().flatten().collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Reason::PermissionsMissing
        .because(format!("{who} lacks permissions. {remedy}: {}", lacking.join(", "))))
}
