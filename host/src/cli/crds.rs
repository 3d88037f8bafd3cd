use anyhow::Result;
use kube::CustomResourceExt;

use super::{keep, output::print_verbatim};
use crate::{
    model::{plugin::Plugin, trust::TrustPolicy},
    util::yaml,
};

pub fn main() -> Result<()> {
    let documents = [Plugin::crd(), TrustPolicy::crd()].into_iter().map(|mut crd| {
        keep::annotate(crd.metadata.annotations.get_or_insert_default());
        yaml::to_string(&crd)
    });
    print_verbatim(&documents.collect::<Result<Vec<_>>>()?.join("---\n"))
}
