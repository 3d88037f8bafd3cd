use k8s_openapi::api::core::v1::ConfigMap;
use pintle_sdk::{k8s::prelude::*, testing::Cluster};

use crate::{Sites, types::Site};

fn cluster_with_a_site() -> Cluster<Sites> {
    let mut cluster = Cluster::new();
    cluster.add_json::<Site>(json!({
        "metadata": {"namespace": "default", "name": "hello"},
        "spec": {"title": "Hello, world"},
    }));
    cluster
}

#[test]
fn a_site_gets_its_page_and_turns_ready() {
    let mut cluster = cluster_with_a_site();

    let pass = cluster.reconcile("default", "hello");

    assert_eq!(pass.result, Ok(Action::Done));
    let page: ConfigMap = cluster.get("default", "hello-page").unwrap();
    let site: Site = cluster.get("default", "hello").unwrap();
    assert!(page.is_owned_by(&site));
    assert_eq!(page.data.unwrap()["title"], "Hello, world");
    assert!(site.status.unwrap().conditions.is_true("Ready"));
    assert!(cluster.reconcile("default", "hello").writes.is_empty());
}
