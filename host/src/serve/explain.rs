//! `GET /explain/RESOURCE/[NAMESPACE/]NAME`. A replica asks whichever has the key.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    extract::{ConnectInfo, Path, State},
    http::{HeaderMap, StatusCode},
    response::Response,
};
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;

use super::caller::{Refusal, authorize, respond, review, token};
use crate::{
    cluster::{Client, Peers, Resource, Shards, access::Need},
    controller::Handle,
    model::{
        CallError, Key, Kind,
        explanation::{Explanation, ObjectState},
        names,
    },
    rollout::{Fleet, Host},
    util::{
        text::describe,
        tls::{Roots, Tls},
    },
};

/// Holds a standby's token. The standby has checked its own caller.
const REPLICA: &str = "pintle-replica";
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_REPLY: u64 = 16 << 20;

pub async fn answer(
    State(fleet): State<Arc<Fleet>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path((resource, object)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let (host, replica) = (&fleet.host, headers.get(REPLICA));
    let explained = async {
        let user = match host.peers.as_ref().zip(replica) {
            Some((_, token)) if is_members(host, token.to_str().unwrap_or_default()) => None,
            Some((peers, token)) if review(peers.accepts(token.to_str().unwrap_or_default())).await? => None,
            Some(_) => return Err((StatusCode::UNAUTHORIZED, "that is no replica's token".into())),
            None => {
                authorize(&host.client.api, token(peer, &headers)?, &format!("/explain/{resource}/{object}"))
                    .await?
            }
        };
        let (resource, key) = find(&host.client, &resource, &object).await?;
        let need = Need {
            verb: "get",
            group: resource.kind.group().into(),
            resource: resource.plural.clone(),
            namespace: key.namespace().into(),
            name: key.name().into(),
        };
        if let Some(user) = &user
            && !review(user.may(&host.client.api, &need)).await?
        {
            return Err((StatusCode::FORBIDDEN, format!("RBAC does not allow {need}")));
        }
        let mut found = match replica {
            Some(_) if !host.is_leading() && host.shards.is_none() => {
                return Err(unavailable("it has not taken over yet"));
            }
            Some(_) => explain(&fleet, &resource.kind, &key).await?,
            None => gather(&fleet, &resource, &key).await?,
        };
        if !found.iter().all(is_foreign) {
            found.retain(|own| !is_foreign(own));
        }
        // A tenant learns nothing of the Plugins of others.
        if user.is_some() && found.first().is_some_and(is_foreign) {
            let why = format!("no plugin for {resource} has the namespace {:?}", key.namespace());
            found = vec![Explanation::new("", ObjectState::NamespaceNotGranted, why)];
        }
        Ok(json!({"controllers": found}).to_string())
    };
    respond(explained.await)
}

async fn find(client: &Client, typed: &str, object: &str) -> Result<(Arc<Resource>, Key), Refusal> {
    let bad = |why: String| (StatusCode::BAD_REQUEST, why);
    let ((plural, group), (namespace, name)) =
        (typed.split_once('.').unwrap_or((typed, "")), object.split_once('/').unwrap_or(("", object)));
    let any_version = |version| Kind::new(format!("{group}/{version}").trim_start_matches('/'), "Any");
    names::check_kind(&any_version("v1")).map_err(|why| bad(why.to_string()))?;
    names::check_name(name).map_err(|why| bad(why.to_string()))?;
    let found =
        client.search(&any_version("*"), |resource| resource.plural == plural).await.map_err(unavailable)?;
    let unknown = || (StatusCode::NOT_FOUND, format!("the cluster serves no resource {typed:?}"));
    let resource = found.into_iter().next().ok_or_else(unknown)?;
    match resource.namespaced {
        true => names::check_namespace(namespace).map_err(|why| bad(why.to_string()))?,
        false if namespace.is_empty() => {}
        false => return Err(bad(format!("{resource} are cluster-scoped"))),
    }
    Ok((resource, Key::new(namespace, name)))
}

fn is_members(host: &Host, token: &str) -> bool {
    host.shards.as_ref().is_some_and(|shards| shards.is_members_token(token))
}

fn plugins(fleet: &Fleet) -> Result<BTreeMap<String, Arc<Handle>>, Refusal> {
    fleet.plugins().ok_or_else(|| unavailable("the host is starting"))
}

/// For the plugins in which this replica has the key.
async fn explain(fleet: &Fleet, kind: &Kind, key: &Key) -> Result<Vec<Explanation>, Refusal> {
    let mut all = Vec::new();
    for (plugin, handle) in plugins(fleet)? {
        let shard = handle.shard_of(key);
        let replica = match shard.zip(fleet.host.shards.as_ref()) {
            Some((shard, shards)) if shards.owner(shard).as_deref() == Some(shards.name()) => shards.name(),
            None if fleet.host.is_leading() => "",
            _ => continue,
        };
        let own = handle.explain(&plugin, kind, key).await.into_iter();
        all.extend(own.map(|own| Explanation { shard, replica: replica.into(), ..own }));
    }
    Ok(all)
}

/// For every plugin, from whichever replica has the key in it.
async fn gather(fleet: &Fleet, resource: &Resource, key: &Key) -> Result<Vec<Explanation>, Refusal> {
    let (host, kind) = (&fleet.host, &resource.kind);
    let (peers, shards) = match (&host.peers, &host.shards) {
        (Some(peers), Some(shards)) => (peers, shards),
        (Some(peers), None) if !host.is_leading() => {
            return ask_leader(peers, host.address, resource, key).await;
        }
        _ => return explain(fleet, kind, key).await,
    };
    let mut found = explain(fleet, kind, key).await?;
    for (plugin, handle) in plugins(fleet)?.into_iter().filter(|(_, handle)| handle.has_kind(kind)) {
        let is_known = |found: &[Explanation], plugin: &str| found.iter().any(|own| own.plugin == plugin);
        let theirs = match handle.shard_of(key).map(|shard| (shard, shards.owner(shard))) {
            _ if is_known(&found, &plugin) => continue,
            None if host.is_leading() => continue,
            Some((_, Some(owner))) if owner == shards.name() => continue,
            None => ask_leader(peers, host.address, resource, key).await?,
            Some((shard, owner)) => match ask_owner(shards, peers, owner.as_deref(), resource, key).await {
                Ok(theirs) if is_known(&theirs, &plugin) || !handle.may_have(key) => theirs,
                Err(_) if !handle.may_have(key) => continue,
                other => {
                    let (state, why) = match other {
                        Ok(_) => (ObjectState::Queued, "it is moving between replicas".into()),
                        Err(why) => (ObjectState::NoHost, why),
                    };
                    let (shard, replica) = (Some(shard), owner.unwrap_or_default());
                    vec![Explanation { shard, replica, ..Explanation::new(&plugin, state, why) }]
                }
            },
        };
        let new: Vec<_> = theirs.into_iter().filter(|own| !is_known(&found, &own.plugin)).collect();
        found.extend(new);
    }
    found.sort_by(|one, other| one.plugin.cmp(&other.plugin));
    Ok(found)
}

async fn ask_owner(
    shards: &Shards,
    peers: &Peers,
    owner: Option<&str>,
    resource: &Resource,
    key: &Key,
) -> Result<Vec<Explanation>, String> {
    let owner = owner.ok_or("no replica has its shard now")?;
    let member = shards.members().into_iter().find(|member| member.name == owner);
    let member =
        member.ok_or("the replica that has its shard has gone silent, and the Lease has yet to expire")?;
    let address =
        member.address.ok_or("the replica that has its shard needs --advertise-address to be asked")?;
    let asked = ask_replica(peers, address, resource, key).await;
    asked.map_err(|why| format!("the replica that has its shard cannot be asked: {why}"))
}

async fn ask_replica(
    peers: &Peers,
    address: SocketAddr,
    resource: &Resource,
    key: &Key,
) -> Result<Vec<Explanation>, String> {
    let host = format!("http://{address}").parse().map_err(|error| describe(&error))?;
    ask(&host, resource, key, Some((REPLICA, &peers.token)), &Roots::none()).await
}

fn is_foreign(explanation: &Explanation) -> bool {
    explanation.state == ObjectState::NamespaceNotGranted
}

async fn ask_leader(
    peers: &Peers,
    own: Option<SocketAddr>,
    resource: &Resource,
    key: &Key,
) -> Result<Vec<Explanation>, Refusal> {
    let failed =
        |why: String| unavailable(format!("this replica is a standby, and cannot ask the leader: {why}"));
    let leader = peers.leader().await.map_err(|error: CallError| failed(error.to_string()))?;
    if own == Some(leader) {
        return Err(failed(format!(
            "both have the address {leader}; give each its own with --listen or --advertise-address"
        )));
    }
    ask_replica(peers, leader, resource, key).await.map_err(failed)
}

/// Asks the host at this URL. `credential` is a header.
pub async fn ask(
    host: &Url,
    resource: &Resource,
    key: &Key,
    credential: Option<(&str, &str)>,
    roots: &Roots,
) -> Result<Vec<Explanation>, String> {
    #[derive(Deserialize)]
    struct Answer {
        controllers: Option<Vec<Explanation>>,
        error: Option<String>,
    }

    let (mut url, resource) = (host.clone(), resource.to_string());
    let parts =
        ["explain", &resource, key.namespace(), key.name()].into_iter().filter(|part| !part.is_empty());
    url.path_segments_mut().map_err(|()| format!("{host} is not an HTTP URL"))?.pop_if_empty().extend(parts);
    let send = async {
        let client = Tls::trusting(roots)
            .client()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE)
            .build()?;
        credential
            .into_iter()
            .fold(client.get(url), |request, (name, value)| request.header(name, value))
            .send()
            .await
    };
    let silent = |error: reqwest::Error| format!("no answer from {host}: {}", describe(&error.without_url()));
    let response = send.await.map_err(silent)?;
    let foreign = format!("{host} is not a Pintle host that can explain: it answered {}", response.status());
    if response.content_length().is_none_or(|length| length > LARGEST_REPLY) {
        return Err(foreign);
    }
    match serde_json::from_slice(&response.bytes().await.map_err(silent)?) {
        Ok(Answer { controllers, error }) => controllers.ok_or(error.unwrap_or(foreign)),
        Err(_) => Err(foreign),
    }
}

fn unavailable(why: impl ToString) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_string())
}
