//! Which IP pools a template draws on.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use crate::template::{MetaData, NetworkData, Networks, TemplateSpec};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    api_group: String,
    kind: String,
}

/// What a pool has given.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    pub address: String,
    pub prefix: i64,
    pub gateway: String,
    pub dns_servers: Vec<String>,
}

impl Pool {
    pub fn metal3(name: &str) -> Self {
        Self { name: name.into(), api_group: "ipam.metal3.io".into(), kind: "IPPool".into() }
    }

    pub fn is_metal3(&self) -> bool {
        *self == Self::metal3(&self.name)
    }

    fn with_defaults(self) -> Self {
        let Self { name, api_group, kind } = Self::metal3(&self.name);
        let or = |given: String, default| if given.is_empty() { default } else { given };
        Self { name, api_group: or(self.api_group, api_group), kind: or(self.kind, kind) }
    }
}

/// Each pool once, by name.
pub fn distinct(template: &TemplateSpec) -> Result<Vec<Pool>> {
    let mut pools = BTreeMap::new();
    for pool in mentioned(template) {
        let first = pools.entry(pool.name.clone()).or_insert_with(|| pool.clone());
        if *first != pool {
            return Err(Error::new(format!(
                "the template uses pool {:?} both as {}.{} and as {}.{}",
                pool.name, first.kind, first.api_group, pool.kind, pool.api_group
            )));
        }
    }
    Ok(pools.into_values().collect())
}

pub fn mentioned(template: &TemplateSpec) -> Vec<Pool> {
    let mut pools = Vec::new();
    if let Some(MetaData { addresses, prefixes, gateways, dns_servers, .. }) = &template.meta_data {
        let entries = [addresses, prefixes, gateways, dns_servers].into_iter().flatten();
        pools.extend(entries.map(|entry| entry.source.clone()));
    }
    if let Some(NetworkData { networks, services, .. }) = &template.network_data {
        let Networks { ipv4, ipv6, ipv4_dhcp, ipv6_dhcp, ipv6_slaac } = networks;
        pools.extend(ipv4.iter().chain(ipv6).map(|network| network.pool()));
        let fixed = ipv4.iter().chain(ipv6).map(|fixed| &fixed.network);
        let all = fixed.chain([ipv4_dhcp, ipv6_dhcp, ipv6_slaac].into_iter().flatten());
        for route in all.flat_map(|network| &network.routes) {
            pools.extend(route.gateway.pool());
            pools.extend(route.services.pool.as_deref().map(Pool::metal3));
        }
        pools.extend(services.pool.as_deref().map(Pool::metal3));
    }
    pools.into_iter().filter(|pool| !pool.name.is_empty()).map(Pool::with_defaults).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn pools(template: Value) -> Result<Vec<Pool>> {
        distinct(&from_value(template).unwrap())
    }

    #[test]
    fn every_place_that_names_a_pool_is_collected_once() {
        let entry = |name| json!([{"key": "k", "name": name, "apiGroup": "", "kind": ""}]);
        let routed = |gateway, dns| {
            let gateway = json!({"string": "10.0.0.1", "fromIPPool": gateway});
            json!([{"routes": [{"gateway": gateway, "services": {"dnsFromIPPool": dns}}]}])
        };
        let found = pools(json!({
            "metaData": {
                "ipAddressesFromIPPool": entry("a"), "prefixesFromIPPool": entry("b"),
                "gatewaysFromIPPool": entry("c"), "dnsServersFromIPPool": entry("d"),
            },
            "networkData": {
                "networks": {
                    "ipv4": [{"ipAddressFromIPPool": "e"}, {"ipAddressFromIPPool": "a"}],
                    "ipv6": [{"ipAddressFromIPPool": "unused", "fromPoolRef": {"name": "f"}}],
                    "ipv4DHCP": routed("g", "h"), "ipv6DHCP": routed("i", ""), "ipv6SLAAC": routed("", "j"),
                },
                "services": {"dnsFromIPPool": "k"},
            },
        }));
        assert_eq!(found.unwrap(), ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"].map(Pool::metal3));
    }

    #[test]
    fn another_group_or_kind_makes_a_pool_generic() {
        let entries = json!([{"name": "a", "kind": "Other"}, {"name": "b", "apiGroup": "example.com"}]);
        let found = pools(json!({"metaData": {"ipAddressesFromIPPool": entries}})).unwrap();
        assert_eq!(found.iter().map(Pool::is_metal3).collect::<Vec<_>>(), [false, false]);
        assert_eq!((&*found[0].api_group, &*found[1].kind), ("ipam.metal3.io", "IPPool"));
    }

    #[test]
    fn one_name_cannot_be_two_kinds_of_pool() {
        let entries = json!([{"name": "p"}, {"name": "p", "kind": "Other"}]);
        let error = pools(json!({"metaData": {"gatewaysFromIPPool": entries}})).unwrap_err();
        assert!(error.to_string().contains(r#"pool "p" both as IPPool"#), "{error}");
    }
}
