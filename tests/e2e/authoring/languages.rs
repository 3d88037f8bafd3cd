//! The example in Python, which reaches the host through WASI as well as through the contract.

use super::{desk::target_dir, site::assert_keeps_sites};

#[test]
fn the_python_example_keeps_sites_and_its_output_is_logged() {
    let component = target_dir().join("examples/site-python.wasm");
    assert!(component.is_file(), "{} is missing: `make examples` builds it", component.display());

    let log = assert_keeps_sites(&component);

    let printed = log.wait_text("published hello-page");
    assert_eq!(printed["message"], "plugin log");
    assert_eq!(printed["plugin"], "site-python");
}
