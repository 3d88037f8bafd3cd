//! Whom `explain` answers, and on which replica.

use super::*;
use crate::rollouts::lab::command;

#[test]
fn a_standby_answers_for_the_leader_and_only_to_those_who_may_get_the_url_and_the_object() {
    let rig = Rig::new();
    let replica = rig.host().arg("--leader-elect").arg("--lease-name").arg(unique("lease"));
    let leader = replica.start();
    leader.log.wait_message("leading");
    let standby = replica.start();
    rig.install("p", rig.spec(&[]));
    rig.lab.create(errand("stuck", ending(json!({"error": "no route", "terminal": true}))));
    assert_eq!(wait_state(&rig, &standby, "stuck", "Failed", "")["lastPass"]["error"], "no route");

    let url = json!({"nonResourceURLs": ["/explain/*"], "verbs": ["get"]});
    let errands = |name| json!({"apiGroups": ["rogue.test"], "resources": ["errands"], "verbs": ["get"], "resourceNames": [name]});
    let token = |rules| rig.cluster.account_with_rules(rules).token;
    let (allowed, nosy, outsider) = (
        token(json!([url, errands("stuck")])),
        token(json!([url, errands("other")])),
        token(json!([errands("stuck")])),
    );
    for host in [&leader, &standby] {
        let ask = |token: &str| {
            let flags = ["errand/stuck", "-n", rig.lab.name(), "--host", &host.url("")];
            command(rig.cluster, "explain").args(flags).env("PINTLE_TOKEN", token).finish()
        };
        assert!(ask(&allowed).success().contains("no route"));
        ask(&nosy).failure(&["RBAC does not allow get errands.rogue.test \"stuck\""]);
        ask(&outsider).failure(&["RBAC does not allow get on the URL /explain/"]);
        ask("made-up").failure(&["a valid bearer token"]);
    }
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let posing = client.get(leader.url(&format!("/explain/errands.rogue.test/{}", rig.lab.key("stuck"))));
    assert_eq!(posing.header("pintle-replica", "made-up").send().unwrap().status(), 401);

    assert!(leader.stop().success());
    standby.log.wait_message("leading");
    wait_state(&rig, &replica.start(), "stuck", "Failed", "");
}
