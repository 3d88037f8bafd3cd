//! Renders cloud-init's metadata: a flat map of strings.

use pintle_sdk::prelude::*;
use serde_json::Value;

use crate::{
    sources::Sources,
    template::{Entry, Index, MetaData},
};

pub fn render(template: &MetaData, from: &Sources) -> Result<Value> {
    let mut map = json!({});
    let namespace = from.metal3_machine.namespace();
    // A later list overrides an earlier one.
    set(&mut map, &template.from_host_interfaces, |nic| from.mac(&nic.interface))?;
    set(&mut map, &template.addresses, |pool| Ok(from.pool(&pool.name)?.address.clone()))?;
    set(&mut map, &template.prefixes, |pool| Ok(from.pool(&pool.name)?.prefix.to_string()))?;
    set(&mut map, &template.gateways, |pool| Ok(from.pool(&pool.name)?.gateway.clone()))?;
    set(&mut map, &template.dns_servers, |pool| Ok(from.pool(&pool.name)?.dns_servers.join(",")))?;
    set(&mut map, &template.indexes, |entry| Ok(numbered(entry, from.index)))?;
    set(&mut map, &template.namespaces, |()| Ok(namespace.into()))?;
    set(&mut map, &template.object_names, |entry| Ok(from.object(&entry.object)?.name.clone()))?;
    set(&mut map, &template.from_labels, |entry| from.label(&entry.object, &entry.label))?;
    set(&mut map, &template.from_annotations, |entry| from.annotation(&entry.object, &entry.annotation))?;
    set(&mut map, &template.strings, |text| Ok(text.value.clone()))?;
    map["providerid"] = format!("{namespace}/{}/{}", from.host.name(), from.metal3_machine.name()).into();
    Ok(map)
}

fn set<T>(map: &mut Value, entries: &[Entry<T>], value: impl Fn(&T) -> Result<String>) -> Result<()> {
    for Entry { key, source } in entries {
        map[key] = value(source).map_err(|error| error.context(format_args!("key {key:?}")))?.into();
    }
    Ok(())
}

fn numbered(entry: &Index, index: i64) -> String {
    let step = if entry.step == 0 { 1 } else { entry.step };
    let number = i128::from(entry.offset) + i128::from(index) * i128::from(step);
    format!("{}{number}{}", entry.prefix, entry.suffix)
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;
    use crate::sources::example;

    fn rendered(template: Value) -> Result<Value> {
        render(&from_value(template).unwrap(), &example())
    }

    #[test]
    fn each_list_gives_its_value_and_overrides_those_before_it() {
        let lists = [
            ("fromHostInterfaces", json!({"interface": "eno1"}), "52:54:00:12:34:56"),
            ("ipAddressesFromIPPool", json!({"name": "v4"}), "172.20.4.9"),
            ("prefixesFromIPPool", json!({"name": "v4"}), "22"),
            ("gatewaysFromIPPool", json!({"name": "v4"}), "172.20.4.1"),
            ("dnsServersFromIPPool", json!({"name": "v4"}), "10.0.0.53,10.0.1.53"),
            ("indexes", json!({"prefix": "w-", "offset": 100, "step": 5, "suffix": ".lab"}), "w-115.lab"),
            ("namespaces", json!({}), "lab"),
            ("objectNames", json!({"object": "Metal3Machine"}), "mm"),
            ("fromLabels", json!({"object": "machine", "label": "role"}), "worker"),
            ("fromAnnotations", json!({"object": "baremetalhost", "annotation": "mac"}), "AA-bb-CC-dd-EE-ff"),
            ("strings", json!({"value": "last"}), "last"),
        ];
        let mut template = json!({});
        for (list, mut entry, value) in lists {
            entry["key"] = "k".into();
            template[list] = json!([entry]);
            assert_eq!(
                rendered(template.clone()),
                Ok(json!({"k": value, "providerid": "lab/h1/mm"})),
                "{list}"
            );
        }
    }

    #[test]
    fn absent_parts_are_empty_and_an_absent_step_is_one() {
        let map = rendered(json!({
            "indexes": [{"key": "index"}, {"key": "huge", "step": i64::MAX}],
            "gatewaysFromIPPool": [{"key": "gateway", "name": "v6"}],
            "fromLabels": [{"key": "label", "object": "machine", "label": "absent"}],
            "fromAnnotations": [{"key": "note", "object": "machine", "annotation": "absent"}],
        }));
        let expected = json!({
            "index": "3", "huge": "27670116110564327421", "gateway": "", "label": "", "note": "",
            "providerid": "lab/h1/mm",
        });
        assert_eq!(map, Ok(expected));
    }

    #[test]
    fn an_unknown_nic_pool_or_object_is_named_with_its_key() {
        let entry = json!({"key": "k", "interface": "nope", "name": "nope", "object": "nope"});
        for list in ["fromHostInterfaces", "prefixesFromIPPool", "objectNames", "fromLabels"] {
            let error = rendered(json!({list: [entry]})).unwrap_err().to_string();
            assert!(error.starts_with(r#"key "k": "#) && error.contains(r#""nope""#), "{error}");
        }
    }
}
