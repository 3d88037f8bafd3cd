//! A component depends on the operator's source, and not on where or when that was built.

use std::fs;
use std::path::Path;

use pintle_tests::fixture;

use super::{build, copy_of, files};

const COMPONENT: &str = "target/plugins/orchard.wasm";

#[test]
fn a_copy_builds_the_same_component_and_is_otherwise_unchanged() {
    let copy = copy_of("operator");
    let before = files(copy.path());

    assert_eq!(build(copy.path(), &[]).success().trim(), COMPONENT);

    let mut after = files(copy.path());
    let component = after.remove(Path::new(COMPONENT)).expect("the component is written");
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    for (path, contents) in &before {
        assert!(after[path] == *contents, "the build has changed {}", path.display());
    }
    let is_same = component == fs::read(fixture("orchard")).unwrap();
    assert!(is_same, "the component differs from the one that `make go-operator` has built");
}
