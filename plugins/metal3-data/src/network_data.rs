//! Renders cloud-init's network data, which has OpenStack's format.

use std::net::{Ipv4Addr, Ipv6Addr};

use pintle_sdk::prelude::*;
use serde_json::Value;

use crate::{
    pools::Pool,
    sources::Sources,
    template::{Links, Mac, Network, NetworkData, Networks, Route, Services},
};

#[derive(Clone, Copy)]
enum Family {
    V4 = 32,
    V6 = 128,
}

pub fn render(template: &NetworkData, from: &Sources) -> Result<Value> {
    Ok(json!({
        "links": links(&template.links, from)?,
        "networks": networks(&template.networks, from)?,
        "services": services(&template.services, from)?,
    }))
}

fn links(links: &Links, from: &Sources) -> Result<Vec<Value>> {
    let mac = |id, source| mac(source, from).map_err(|error| error.context(format_args!("link {id:?}")));
    let bonds = links.bonds.iter().map(|link| {
        Ok(json!({
            "type": "bond", "id": link.id, "mtu": link.mtu,
            "ethernet_mac_address": mac(&link.id, &link.mac_address)?,
            "bond_mode": link.details.bond_mode,
            "bond_xmit_hash_policy": link.details.bond_xmit_hash_policy,
            "bond_links": link.details.bond_links,
        }))
    });
    let ethernets = links.ethernets.iter().map(|link| {
        Ok(json!({
            "type": link.details.r#type, "id": link.id, "mtu": link.mtu,
            "ethernet_mac_address": mac(&link.id, &link.mac_address)?,
        }))
    });
    let vlans = links.vlans.iter().map(|link| {
        Ok(json!({
            "type": "vlan", "id": link.id, "mtu": link.mtu,
            "vlan_mac_address": mac(&link.id, &link.mac_address)?,
            "vlan_id": link.details.vlan_id,
            "vlan_link": link.details.vlan_link,
        }))
    });
    bonds.chain(ethernets).chain(vlans).collect()
}

fn mac(source: &Mac, from: &Sources) -> Result<String> {
    let mac = match source {
        Mac { string: Some(mac), .. } => mac.clone(),
        Mac { from_host_interface: Some(interface), .. } => from.mac(interface)?,
        Mac { from_annotation: Some(at), .. } => from.annotation(&at.object, &at.annotation)?,
        _ => return Err(Error::new("macAddress needs string, fromHostInterface or fromAnnotation")),
    };
    let is_octet = |part: &str| part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    let is_valid = mac.split([':', '-']).map(is_octet).eq([true; 6]);
    if is_valid { Ok(mac) } else { Err(Error::new(format!("{mac:?} is not a MAC address"))) }
}

fn networks(networks: &Networks, from: &Sources) -> Result<Vec<Value>> {
    let fixed = [(&networks.ipv4, "ipv4", Family::V4), (&networks.ipv6, "ipv6", Family::V6)];
    let dynamic = [
        (&networks.ipv4_dhcp, "ipv4_dhcp", Family::V4),
        (&networks.ipv6_dhcp, "ipv6_dhcp", Family::V6),
        (&networks.ipv6_slaac, "ipv6_slaac", Family::V6),
    ];
    let render = |entry: &Network, pool, r#type, family| {
        network(entry, pool, r#type, family, from)
            .map_err(|error| error.context(format_args!("network {:?}", entry.id)))
    };
    let fixed = fixed.into_iter().flat_map(|(list, r#type, family)| {
        list.iter().map(move |entry| render(&entry.network, Some(entry.pool()), r#type, family))
    });
    let dynamic = dynamic
        .into_iter()
        .flat_map(|(list, r#type, family)| list.iter().map(move |entry| render(entry, None, r#type, family)));
    fixed.chain(dynamic).collect()
}

fn network(
    network: &Network,
    pool: Option<Pool>,
    r#type: &str,
    family: Family,
    from: &Sources,
) -> Result<Value> {
    let routes = network.routes.iter().map(|entry| route(entry, family, from)).collect::<Result<Vec<_>>>()?;
    let mut rendered = json!({"type": r#type, "id": network.id, "link": network.link, "routes": routes});
    if let Some(pool) = pool {
        let address = from.pool(&pool.name)?;
        rendered["ip_address"] = address.address.clone().into();
        rendered["netmask"] = netmask(address.prefix, family)?.into();
    }
    Ok(rendered)
}

fn route(route: &Route, family: Family, from: &Sources) -> Result<Value> {
    let gateway: &str = match (&route.gateway.string, route.gateway.pool()) {
        (Some(gateway), _) => gateway,
        (None, Some(pool)) => &from.pool(&pool.name)?.gateway,
        (None, None) => "",
    };
    Ok(json!({
        "network": route.network,
        "netmask": netmask(route.prefix, family)?,
        "gateway": gateway,
        "services": services(&route.services, from)?,
    }))
}

fn services(services: &Services, from: &Sources) -> Result<Vec<Value>> {
    let pool = services.pool.as_ref().map(|pool| from.pool(pool)).transpose()?;
    let servers = services.dns.iter().chain(pool.iter().flat_map(|pool| &pool.dns_servers));
    Ok(servers.map(|address| json!({"type": "dns", "address": address})).collect())
}

fn netmask(prefix: i64, family: Family) -> Result<String> {
    let bits = family as i64;
    if !(0..=bits).contains(&prefix) {
        return Err(Error::new(format!("prefix length {prefix} is not between 0 and {bits}")));
    }
    let mask = u128::MAX.unbounded_shl((bits - prefix) as u32);
    Ok(match family {
        Family::V4 => Ipv4Addr::from(mask as u32).to_string(),
        Family::V6 => Ipv6Addr::from(mask).to_string(),
    })
}

#[cfg(test)]
#[path = "network_data_tests.rs"]
mod tests;
