//! The Metal3DataTemplate. Each list has a type with only its own fields, so that any other is refused.

use pintle_sdk::{StrictSpec, prelude::*};

use crate::{
    pools::Pool,
    types::{INFRASTRUCTURE, Metal3Data},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<TemplateSpec>,
}
resource!(Template as "Metal3DataTemplate", INFRASTRUCTURE, "metal3datatemplates");

impl Template {
    pub fn of(data: &Metal3Data, cx: &Context) -> Result<Option<Self>> {
        let ObjectReference { namespace, name, .. } = &data.spec.template;
        cx.api().namespace(if namespace.is_empty() { data.namespace() } else { namespace }).get(name)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TemplateSpec {
    pub cluster_name: String,
    pub meta_data: Option<MetaData>,
    pub network_data: Option<NetworkData>,
    /// The Metal3DataTemplate controller's.
    template_reference: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetaData {
    pub from_host_interfaces: Vec<Entry<Interface>>,
    #[serde(rename = "ipAddressesFromIPPool")]
    pub addresses: Vec<Entry<Pool>>,
    #[serde(rename = "prefixesFromIPPool")]
    pub prefixes: Vec<Entry<Pool>>,
    #[serde(rename = "gatewaysFromIPPool")]
    pub gateways: Vec<Entry<Pool>>,
    #[serde(rename = "dnsServersFromIPPool")]
    pub dns_servers: Vec<Entry<Pool>>,
    pub indexes: Vec<Entry<Index>>,
    pub namespaces: Vec<Entry<()>>,
    pub object_names: Vec<Entry<ObjectName>>,
    pub from_labels: Vec<Entry<Label>>,
    pub from_annotations: Vec<Entry<Annotation>>,
    pub strings: Vec<Entry<Text>>,
}

/// One key of the metadata.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry<Source> {
    pub key: String,
    #[serde(flatten)]
    pub source: Source,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Interface {
    pub interface: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Index {
    pub prefix: String,
    pub offset: i64,
    pub step: i64,
    pub suffix: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectName {
    pub object: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    pub object: String,
    pub label: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Text {
    pub value: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NetworkData {
    pub links: Links,
    pub networks: Networks,
    pub services: Services,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Links {
    pub bonds: Vec<Link<Bond>>,
    pub ethernets: Vec<Link<Ethernet>>,
    pub vlans: Vec<Link<Vlan>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link<Details> {
    pub id: String,
    pub mtu: i64,
    pub mac_address: Mac,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bond {
    pub bond_mode: String,
    pub bond_xmit_hash_policy: String,
    pub bond_links: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ethernet {
    pub r#type: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vlan {
    #[serde(rename = "vlanID")]
    pub vlan_id: i64,
    pub vlan_link: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mac {
    pub string: Option<String>,
    pub from_host_interface: Option<String>,
    pub from_annotation: Option<Annotation>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Annotation {
    pub object: String,
    pub annotation: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Networks {
    pub ipv4: Vec<StaticNetwork>,
    pub ipv6: Vec<StaticNetwork>,
    #[serde(rename = "ipv4DHCP")]
    pub ipv4_dhcp: Vec<Network>,
    #[serde(rename = "ipv6DHCP")]
    pub ipv6_dhcp: Vec<Network>,
    #[serde(rename = "ipv6SLAAC")]
    pub ipv6_slaac: Vec<Network>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Network {
    pub id: String,
    pub link: String,
    pub routes: Vec<Route>,
}

/// A network whose address comes from a pool.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StaticNetwork {
    #[serde(flatten)]
    pub network: Network,
    from_pool_ref: Pool,
    #[serde(rename = "ipAddressFromIPPool")]
    from_metal3_pool: String,
}

impl StaticNetwork {
    pub fn pool(&self) -> Pool {
        match &self.from_pool_ref {
            pool if pool.name.is_empty() => Pool::metal3(&self.from_metal3_pool),
            pool => pool.clone(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    pub network: String,
    pub prefix: i64,
    pub gateway: Gateway,
    pub services: Services,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gateway {
    pub string: Option<String>,
    from_pool_ref: Pool,
    #[serde(rename = "fromIPPool")]
    from_metal3_pool: Option<String>,
}

impl Gateway {
    pub fn pool(&self) -> Option<Pool> {
        match &self.from_pool_ref {
            pool if pool.name.is_empty() => self.from_metal3_pool.as_deref().map(Pool::metal3),
            pool => Some(pool.clone()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Services {
    pub dns: Vec<String>,
    #[serde(rename = "dnsFromIPPool")]
    pub pool: Option<String>,
}
