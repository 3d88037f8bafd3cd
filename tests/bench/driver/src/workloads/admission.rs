//! One call of the example operator's validating webhook, beside an empty reply on the same connection.

use std::time::Instant;

use pintle_tests::{Finish, WebhookClient, eventually, json, parse_yaml, pintle};

use super::Stage;
use crate::table::{Row, percentile};

pub fn run(stage: &Stage) -> Vec<Row> {
    let (Stage { lab, plan, .. }, operator) = (stage, stage.plan.programs.compiled("pools.wasm"));
    let host = plan.programs.host(lab).arg("--webhook-listen=127.0.0.1:0").start();
    for object in parse_yaml(&pintle().arg("scaffold").arg(operator).finish().success()) {
        lab.cluster.apply(object);
    }
    let configuration = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let registered =
        lab.cluster.wait_for(configuration, "pintle-pools", |stored| stored["webhooks"].is_array());
    let client = WebhookClient::new(&registered["webhooks"][0]["clientConfig"]);

    // An update as the API server would send it, with the old object and the new.
    let pool = json!({"apiVersion": "pools.example.com/v1", "kind": "Pool", "metadata": {"name": "web"}, "spec": {"maintenance": "tue 03:00"}});
    let pool = lab.cluster.namespace("default").create(pool);
    let request = json!({
        "uid": "1", "operation": "UPDATE", "namespace": "default", "name": "web", "object": pool, "oldObject": pool,
        "kind": {"group": "pools.example.com", "version": "v1", "kind": "Pool"},
        "resource": {"group": "pools.example.com", "version": "v1", "resource": "pools"},
        "userInfo": {"username": "admin", "groups": ["system:masters"]},
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string();
    eventually("the plugin has started", || host.get("/readyz").status == 200);

    let [added, empty] = stage.repeat(1, || {
        stage.settle();
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..plan.objects {
            let started = Instant::now();
            let reply = client.post(review.as_str());
            let reviewed = Instant::now();
            assert_eq!(client.health().status, 200);
            times
                .iter_mut()
                .zip([reviewed - started, reviewed.elapsed()])
                .for_each(|(all, time)| all.push(time.as_secs_f64() * 1e3));
            assert_eq!(reply.json()["response"]["allowed"], true);
        }
        let [call, empty] = times.map(|mut all| {
            all.sort_by(f64::total_cmp);
            percentile(&all, 50)
        });
        [call - empty, empty]
    });
    assert!(
        host.get("/metrics")
            .body
            .contains(r#"pintle_webhook_requests_total{plugin="pools",result="skipped"} 0"#)
    );
    vec![
        Row::alone("Admission call beyond an empty reply: p50, ms", added.clone())
            .against(1.0, "the budget")
            .at_most(1.0),
        Row::alone("Admission call beyond an empty reply: p50, ms", added)
            .against(empty.median(), "the empty reply"),
    ]
}
