use anyhow::Result;
use kube::CustomResourceExt;

use super::output::print;
use crate::{
    model::{plugin::Plugin, trust::TrustPolicy},
    util::yaml,
};

pub fn main() -> Result<()> {
    print(&[yaml::to_string(&Plugin::crd())?, yaml::to_string(&TrustPolicy::crd())?].join("---\n"))
}
