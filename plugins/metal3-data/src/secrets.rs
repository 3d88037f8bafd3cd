//! Makes whichever of a Metal3Data's Secrets is missing. One that exists is never changed.

use cluster_api::{CLUSTER_LABEL, WAIT, metal3::annotated_host, v1beta1::owner_machine};
use pintle_sdk::{Bytes, prelude::*};
use serde_json::Value;

use crate::{
    claims, meta_data, network_data, pools,
    sources::Sources,
    template::{Template, TemplateSpec},
    types::{DataClaim, Metal3Data, Metal3Machine},
};

pub fn provide(data: &mut Metal3Data, cluster: &str, cx: &Context) -> Result<Action> {
    if data.spec.template.name.is_empty() {
        return Ok(Action::Done);
    }
    let Some(template) = Template::of(data, cx)? else { return Ok(WAIT) };
    if template.spec.cluster_name != cluster {
        let (name, other) = (template.name(), &template.spec.cluster_name);
        return Err(Error::new(format!("template {name:?} is for cluster {other:?}, not {cluster:?}")));
    }
    template.spec.check().map_err(|error| error.context(format_args!("template {:?}", template.name())))?;
    let Some(metal3_machine) = claimant(data, cx)? else { return Ok(WAIT) };
    check_uses(&metal3_machine, &template)?;

    let TemplateSpec { meta_data: meta, network_data: network, .. } = &*template.spec;
    let spec = &mut *data.spec;
    for (is_wanted, secret, suffix) in [
        (meta.is_some(), &mut spec.meta_data, "metadata"),
        (network.is_some(), &mut spec.network_data, "networkdata"),
    ] {
        if is_wanted && secret.name.is_empty() {
            secret.namespace = metal3_machine.namespace().into();
            secret.name = format!("{}-{suffix}", metal3_machine.name());
        }
    }
    let are_made = make_missing(data, &template.spec, metal3_machine, cx)?;
    data.status.ready |= are_made;
    Ok(if are_made { Action::Done } else { WAIT })
}

/// Returns false if it has to wait.
fn make_missing(
    data: &Metal3Data,
    template: &TemplateSpec,
    metal3_machine: Metal3Machine,
    cx: &Context,
) -> Result<bool> {
    let meta = if_missing(&template.meta_data, &data.spec.meta_data, cx)?;
    let network = if_missing(&template.network_data, &data.spec.network_data, cx)?;
    if meta.is_none() && network.is_none() {
        return Ok(true);
    }
    let Some(machine) = owner_machine(&metal3_machine, cx)? else { return Ok(false) };
    let Some(host) = annotated_host(&metal3_machine, cx)? else { return Ok(false) };
    let pools = pools::distinct(template)?;
    let Some(addresses) = claims::addresses(&pools, data, &host, cx)? else { return Ok(false) };
    let from = Sources { index: data.spec.index, machine, metal3_machine, host, addresses };

    let create = |secret: &ObjectReference, key: &str, document: Value| -> Result<bool> {
        let labels = [(CLUSTER_LABEL, &template.cluster_name)];
        let created = cx.api().create_if_absent(&Secret {
            metadata: ObjectMeta::named(&secret.name).with_labels(labels).owned_by(data),
            r#type: "infrastructure.cluster.x-k8s.io/secret".into(),
            data: [(key.into(), Bytes(yaml(&document)?.into()))].into(),
        })?;
        Ok(created.is_some())
    };
    if let Some(meta) = meta
        && !create(&data.spec.meta_data, "metaData", meta_data::render(meta, &from)?)?
    {
        return Ok(false);
    }
    let Some(network) = network else { return Ok(true) };
    create(&data.spec.network_data, "networkData", network_data::render(network, &from)?)
}

/// The Metal3Machine that owns the Metal3DataClaim, once both exist.
fn claimant(data: &Metal3Data, cx: &Context) -> Result<Option<Metal3Machine>> {
    let name = &data.spec.claim.name;
    if name.is_empty() {
        return Err(Error::new("spec.claim.name is empty"));
    }
    let Some(claim) = cx.get::<DataClaim>(name)? else { return Ok(None) };
    match claim.owner::<Metal3Machine>() {
        Some(owner) => cx.get(&owner.name),
        None => Err(Error::new(format!("Metal3DataClaim {name:?} is owned by no Metal3Machine"))),
    }
}

fn check_uses(machine: &Metal3Machine, template: &Template) -> Result<()> {
    let ObjectReference { namespace, name, .. } = &machine.spec.data_template;
    if name == template.name() && (namespace.is_empty() || namespace == template.namespace()) {
        return Ok(());
    }
    let (machine, template) = (machine.name(), template.key());
    Err(Error::new(format!("spec.dataTemplate of Metal3Machine {machine:?} does not name {template}")))
}

/// The template's section, if it has one and its Secret is yet to be made.
fn if_missing<'a, T>(
    section: &'a Option<T>,
    secret: &ObjectReference,
    cx: &Context,
) -> Result<Option<&'a T>> {
    let Some(section) = section else { return Ok(None) };
    Ok(cx.api::<Secret>().metadata_only().get(&secret.name)?.is_none().then_some(section))
}

/// The library quotes for YAML 1.1, which cloud-init reads. Quotes suit any text, and block scalars do not.
fn yaml(document: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn text_that_yaml_1_1_takes_for_something_else_is_quoted() {
        let texts =
            ["24", "", "on", "No", "52:54:00:12:34:56", "010", "1_000", "2024-01-01", "~", "=", "<<", "::"];
        for text in texts {
            assert_eq!(yaml(&json!({"k": text})).unwrap(), format!("k: \"{text}\"\n"));
        }
        assert_eq!(yaml(&json!({"on": 1500, "a": "b"})).unwrap(), "a: b\n\"on\": 1500\n");
    }

    #[test]
    fn a_machine_must_name_the_template_and_no_other_namespace() {
        let template = from_value(json!({"metadata": {"namespace": "lab", "name": "t"}})).unwrap();
        let uses = |spec| check_uses(&from_value(json!({"spec": spec})).unwrap(), &template).is_ok();
        assert!(uses(json!({"dataTemplate": {"name": "t"}})));
        assert!(uses(json!({"dataTemplate": {"name": "t", "namespace": "lab"}})));
        assert!(!uses(json!({"dataTemplate": {"name": "t", "namespace": "other"}})));
        assert!(!uses(json!({"dataTemplate": {"name": "u"}})));
        assert!(!uses(json!({})));
    }
}
