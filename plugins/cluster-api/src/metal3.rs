//! The BareMetalHost, and the annotation by which Metal3's machines name theirs.

use pintle_sdk::{ErrorCode, prelude::*};

pub const HOST_ANNOTATION: &str = "metal3.io/BareMetalHost";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub metadata: ObjectMeta,
    pub spec: HostSpec,
    pub status: HostStatus,
}
resource!(Host as "BareMetalHost", "metal3.io/v1alpha1", "baremetalhosts");

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostSpec {
    pub consumer_ref: Option<ObjectReference>,
    pub image: Option<Image>,
    pub user_data: Option<ObjectReference>,
    pub online: bool,
    pub disable_power_off: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Image {
    pub url: String,
    pub checksum: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostStatus {
    pub error_message: String,
    pub powered_on: bool,
    pub provisioning: Provisioning,
    pub hardware: Hardware,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provisioning {
    pub state: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    pub hostname: String,
    pub nics: Vec<Nic>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Nic {
    pub name: String,
    pub mac: String,
    pub ip: String,
}

/// `None` unless the machine's annotation names a host that exists.
pub fn annotated_host(machine: &impl Object, cx: &Context) -> Result<Option<Host>> {
    let Some(key) = host_key(machine.annotation(HOST_ANNOTATION).unwrap_or_default())? else {
        return Ok(None);
    };
    // No host can have a malformed name.
    Ok(cx.api().namespace(&key.namespace).get(&key.name).unless(ErrorCode::Invalid)?.flatten())
}

fn host_key(annotation: &str) -> Result<Option<Key>> {
    match annotation.split('/').collect::<Vec<_>>()[..] {
        [_] => Ok(None),
        [namespace, name] => Ok(Some(Key::new(namespace, name))),
        _ => {
            Err(Error::new(format!("the annotation {HOST_ANNOTATION} is {annotation:?}, not NAMESPACE/NAME")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_names_a_host_only_with_exactly_one_slash() {
        assert_eq!(host_key("lab/h1"), Ok(Some(Key::new("lab", "h1"))));
        assert_eq!([host_key(""), host_key("h1")], [Ok(None), Ok(None)]);
        assert!(host_key("a/b/c").unwrap_err().to_string().contains("a/b/c"));
    }
}
