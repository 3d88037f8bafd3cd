//! What reaches beyond the API server: HTTP, and what a plugin cannot do.

use pintle_tests::json;

use super::Observed;
use super::client::probe;
use super::site::{Servers, Site};
use crate::capabilities::listener::Listener;
use crate::plugins::rig::holds;

pub fn http_follows_the_clients_tls_settings(site: &Site) -> Observed {
    let Servers { plain, tls, mutual, public, ca, identity, .. } = &site.servers;
    let args = json!({"plain": plain.origin, "tls": tls.origin, "mutual": mutual.origin, "public": public.origin, "ca": ca, "identity": identity});
    let (_, results) = probe(site, "http", args);

    let reached = json!({"ok": ["200 OK", "GET", "orchard /"]});
    let expected = json!({
        "get": {"ok": ["200 OK", "GET", "orchard /a%2Fb?c=d"]},
        "post": {"ok": ["200 OK", "POST", "orchard / é"]},
        "error status": {"ok": ["503 Service Unavailable", "GET", "orchard /busy"]},
        "redirect": {"ok": ["200 OK", "GET", "orchard /here"]},
        "unknown authority": {"ok": "failed"},
        "own roots": reached,
        "unverified": reached,
        "no client certificate": {"ok": "failed"},
        "client certificate": reached,
        "system roots": reached,
        "own roots alone": {"ok": "failed"},
        "both roots, own server": reached,
        "both roots, public server": reached,
        "TLS 1.3": reached,
        "TLS 1.3, outdated server": {"ok": "failed"},
    });
    assert_eq!(json!(results), expected);
    assert_eq!((tls.calls().len(), mutual.calls().len()), (4, 1));
    results
}

pub fn what_needs_a_process_fails_by_name_in_a_plugin(site: &Site) -> Observed {
    let ungranted = Listener::ok(None);
    let (_, results) = probe(site, "process", json!({"origin": ungranted.origin}));

    let is_as_expected = |(step, word): &(&str, &str)| {
        results.get(*step).is_some_and(|result| match site.is_plugin() {
            true => holds(&result["error"]["message"], word),
            false => result.get("ok").is_some(),
        })
    };
    let words = [
        ("subprocess", "subprocess"),
        ("socket", "socket"),
        ("any origin", "origins"),
        ("clientset watch", "watch"),
        ("own token", "credentials"),
        ("controller watch", "watch"),
    ];
    let wrong: Vec<_> = words.into_iter().filter(|step| !is_as_expected(step)).collect();
    assert!(wrong.is_empty(), "{wrong:?} in {:#}", json!(results));
    assert_eq!(ungranted.connections(), if site.is_plugin() { 0 } else { 2 });
    Observed::new()
}
