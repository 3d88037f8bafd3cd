use std::fmt;

use pintle_sdk::{StrictSpec, prelude::*};

const ORC: &str = "openstack.k-orc.cloud/v1alpha1";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub metadata: ObjectMeta,
    pub spec: StrictSpec<Spec>,
    pub status: Status,
}
resource!(Server, ORC, "servers");

impl Server {
    pub fn vm_name(&self) -> &str {
        self.spec.resource.as_ref().and_then(|resource| resource.name.as_deref()).unwrap_or(self.name())
    }

    /// Refuses the fields, and the policies, that only a newer CRD has.
    pub fn check(&self) -> Result<()> {
        self.spec.check()?;
        let (field, value) = match (&*self.spec.management_policy, &*self.spec.managed_options.on_delete) {
            ("" | "managed" | "unmanaged", "" | "delete" | "detach") => return Ok(()),
            ("" | "managed" | "unmanaged", value) => ("spec.managedOptions.onDelete", value),
            (value, _) => ("spec.managementPolicy", value),
        };
        Err(Error::terminal(format!("this plugin does not implement {field}: {value:?}; choose another")))
    }

    pub fn is_managed(&self) -> bool {
        matches!(&*self.spec.management_policy, "" | "managed")
    }

    /// A policy that is not known deletes nothing.
    pub fn takes_its_vm_along(&self) -> bool {
        self.is_managed() && matches!(&*self.spec.managed_options.on_delete, "" | "delete")
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub cloud_credentials_ref: CredentialsRef,
    pub management_policy: String,
    pub managed_options: ManagedOptions,
    pub resource: Option<VmSpec>,
    pub import: Import,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CredentialsRef {
    pub secret_name: String,
    pub cloud_name: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedOptions {
    pub on_delete: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VmSpec {
    pub name: Option<String>,
    pub flavor_ref: String,
    pub image_ref: String,
    pub ports: Vec<PortRef>,
    pub user_data: UserData,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PortRef {
    pub port_ref: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UserData {
    pub secret_ref: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    pub id: Option<String>,
    pub filter: VmFilter,
}

/// A VM matches if every part that is given holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VmFilter {
    pub name: Option<String>,
    pub availability_zone: String,
    /// It has all of these.
    pub tags: Vec<String>,
    /// It has at least one of these.
    pub tags_any: Vec<String>,
    /// It lacks at least one of these.
    pub not_tags: Vec<String>,
    /// It has none of these.
    pub not_tags_any: Vec<String>,
}

impl VmFilter {
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }
}

/// Follows the words "a VM".
impl fmt::Display for VmFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) if *self == Self::named(name) => write!(f, "named {name:?}"),
            _ => f.write_str("that matches spec.import.filter"),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<VmStatus>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VmStatus {
    pub name: String,
    pub status: String,
    #[serde(rename = "hostID")]
    pub host_id: String,
    #[serde(rename = "accessIPv4", skip_serializing_if = "Option::is_none")]
    pub access_ipv4: Option<String>,
    #[serde(rename = "accessIPv6", skip_serializing_if = "Option::is_none")]
    pub access_ipv6: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DependencyStatus {
    pub id: Option<String>,
    pub conditions: Conditions,
}

/// What a VM is built from.
pub trait Dependency: Object {
    fn status(&self) -> &DependencyStatus;
}

macro_rules! dependency {
    ($kind:ident, $plural:literal) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $kind {
            pub metadata: ObjectMeta,
            pub status: DependencyStatus,
        }
        resource!($kind, ORC, $plural);

        impl Dependency for $kind {
            fn status(&self) -> &DependencyStatus {
                &self.status
            }
        }
    };
}
dependency!(Flavor, "flavors");
dependency!(Image, "images");
dependency!(Port, "ports");
