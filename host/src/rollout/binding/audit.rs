//! Asks the API server whether the host, and a plugin's ServiceAccount, have the access that a revision needs.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::{
    capability::scopes,
    cluster::{
        Api,
        access::{Need, may, namespace_is_missing},
    },
    model::{
        CallError,
        grant::{Grant, Namespaces},
        status::{Reason, Verdict},
        withheld::{Hindrance, Withheld},
    },
    rollout::{
        Host,
        environment::{Resolved, Review},
    },
};

const AT_ONCE: usize = 8;
/// Over all plugins. Each review under way takes a connection, which then stays open with its buffers.
static REVIEWS: Semaphore = Semaphore::const_new(2 * AT_ONCE);
/// With more namespaces than this, a cluster-wide binding is looked for first.
const FEW_NAMESPACES: usize = 2;

/// The granted namespaces that cannot be served. Fails if that is all of them, unless a selector may bring more.
pub async fn check(
    host: &Host,
    grant: &Grant,
    resolved: &Resolved,
    granted: &Namespaces,
) -> Result<Withheld, Verdict> {
    let withheld =
        audit(host, grant, resolved, Review { namespaces: granted.clone(), includes_host: true }).await?;
    match withheld.served(granted) {
        Some(served) if served.is_empty() && grant.namespace_labels.is_none() => {
            Err(Reason::PermissionsMissing.because(withheld))
        }
        _ => Ok(withheld),
    }
}

/// For a revision that runs, and must not be stopped on the word of a server that is starting.
pub async fn review(
    host: &Host,
    grant: &Grant,
    resolved: &Resolved,
    review: Review,
) -> Result<Withheld, Verdict> {
    if review.includes_host || grant.service_account.is_some() {
        host.client.api.check_ready().await.map_err(|error| Reason::Degraded.because(error))?;
    }
    audit(host, grant, resolved, review).await
}

/// Fails on a need that belongs to no granted namespace.
async fn audit(host: &Host, grant: &Grant, resolved: &Resolved, review: Review) -> Result<Withheld, Verdict> {
    let (mut lacks, watching) = (BTreeMap::new(), to_watch(resolved, &review.namespaces));
    if review.includes_host {
        let party = Party {
            api: &host.client.api,
            name: "the host's own RBAC".into(),
            remedy: "Apply the roles that `pintle scaffold` prints",
        };
        let mut needs = watching.clone();
        match &grant.service_account {
            Some(account) => {
                let (namespace, name) = (account.namespace.clone(), account.name.clone());
                let need = Need {
                    verb: "impersonate",
                    group: String::new(),
                    resource: "serviceaccounts".into(),
                    namespace,
                    name,
                };
                party.require(&party.refused([need].into()).await?)?;
            }
            None => needs.extend(granted(grant, &review.namespaces)),
        }
        lacks = party.lacks(needs).await?;
    }
    // Cached objects reach a plugin without a request in its account's name, so that is checked here instead.
    if let Some(account) = &grant.service_account {
        let api =
            host.client.api.impersonating(account).map_err(|error| Reason::InvalidPlugin.because(error))?;
        let name = format!("ServiceAccount {}/{}", account.namespace, account.name);
        let party = Party { api: &api, name, remedy: "Bind it to a role that has them" };
        lacks = party.lacks(watching).await?.into_iter().chain(lacks).collect();
    }
    let hindrances = stream::iter(lacks).map(|(namespace, why)| async move {
        let is_missing = namespace_is_missing(&host.client.api, &namespace).await?;
        Ok::<_, CallError>((
            namespace,
            if is_missing { Hindrance::Missing } else { Hindrance::Unauthorised(why) },
        ))
    });
    let hindrances = hindrances.buffered(AT_ONCE).try_collect().await;
    hindrances
        .map(Withheld)
        .map_err(|error| Reason::Degraded.because(format!("cannot look for a namespace: {error}")))
}

fn to_watch(resolved: &Resolved, namespaces: &Namespaces) -> BTreeSet<Need> {
    let mut needs = BTreeSet::new();
    for resource in resolved.iter().flatten() {
        for namespace in scopes(resource, namespaces) {
            let (group, resource) = (resource.kind.group().into(), resource.plural.clone());
            let list = Need { verb: "list", group, resource, namespace, name: String::new() };
            needs.extend([Need { verb: "watch", ..list.clone() }, list]);
        }
    }
    needs
}

/// A cluster-wide binding also answers for a namespace, so the scope of each kind need not be known.
fn granted(grant: &Grant, namespaces: &Namespaces) -> Vec<Need> {
    let or_any =
        |names: &BTreeSet<String>| if names.is_empty() { [String::new()].into() } else { names.clone() };
    let mut needs = Vec::new();
    for permission in grant.local.permissions.iter() {
        for namespace in namespaces.clone().unwrap_or_else(|| [String::new()].into()) {
            needs.extend(or_any(&permission.names).into_iter().map(|name| Need {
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

/// Someone whose RBAC a revision depends on.
struct Party<'a> {
    api: &'a Api,
    name: String,
    remedy: &'static str,
}

impl Party<'_> {
    /// What to say of each namespace in which it lacks something.
    async fn lacks(&self, mut needs: BTreeSet<Need>) -> Result<BTreeMap<String, String>, Verdict> {
        let anywhere = |need: &Need| Need { namespace: String::new(), ..need.clone() };
        if needs.iter().map(|need| &need.namespace).collect::<BTreeSet<_>>().len() > FEW_NAMESPACES {
            let refused = self.refused(needs.iter().map(anywhere).collect()).await?;
            needs.retain(|need| refused.contains(&anywhere(need)));
        }
        let refused = self.refused(needs).await?;
        if refused.iter().any(|need| need.namespace.is_empty()) {
            self.require(&refused)?;
        }
        let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
        for need in refused {
            by_namespace.entry(need.namespace.clone()).or_default().insert(need);
        }
        Ok(by_namespace.into_iter().map(|(namespace, needs)| (namespace, self.complaint(&needs))).collect())
    }

    async fn refused(&self, needs: BTreeSet<Need>) -> Result<BTreeSet<Need>, Verdict> {
        let reviews = stream::iter(needs).map(|need| async move {
            let _turn = REVIEWS.acquire().await;
            may(self.api, &need).await.map(|allowed| (!allowed).then_some(need))
        });
        let refused: Vec<_> = reviews.buffered(AT_ONCE).try_collect().await.map_err(|error| {
            if error.status == Some(403) { Reason::PermissionsMissing } else { Reason::Degraded }
                .because(format!("cannot review {}: {error}", self.name))
        })?;
        Ok(refused.into_iter().flatten().collect())
    }

    fn require(&self, refused: &BTreeSet<Need>) -> Result<(), Verdict> {
        if refused.is_empty() {
            Ok(())
        } else {
            Err(Reason::PermissionsMissing.because(self.complaint(refused)))
        }
    }

    fn complaint(&self, refused: &BTreeSet<Need>) -> String {
        let refused: Vec<_> = refused.iter().map(ToString::to_string).collect();
        format!("{} lacks permissions. {}: {}", self.name, self.remedy, refused.join(", "))
    }
}
