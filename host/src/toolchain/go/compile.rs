//! Compiles an operator to a core module. A package that has forgotten WASI in its build constraints is tried with the
//! files that it has for another system.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use super::{
    command::{Go, Package, System},
    overlay::Overlay,
};

/// Files for a browser are the likelier to need nothing of the system.
const STAND_INS: [System; 2] = [System { os: "js", arch: "wasm" }, System { os: "linux", arch: "amd64" }];
const MOST_ATTEMPTS: usize = 20;

/// Returns the module, and warnings.
pub fn compile(
    go: &Go,
    main: &Package,
    sdk: &[(PathBuf, &str)],
    ldflags: &str,
    work: &Path,
) -> Result<(Vec<u8>, Vec<String>)> {
    let out = work.join("core.wasm");
    // For each package, the systems that it has yet to try, the current one first.
    let mut tried: BTreeMap<String, Vec<(System, Package)>> = BTreeMap::new();
    let mut first_complaints = BTreeMap::new();
    for _ in 0..MOST_ATTEMPTS {
        let mut overlay = Overlay::with_sdk(go, main, sdk, work)?;
        for (name, others) in &tried {
            overlay.swap_files(&go.list(&[name], false)?[0], &others[0].1)?;
        }
        let Some(failure) = go.build(&main.import_path, &overlay.write()?, ldflags, &out)? else {
            let warning = |(name, others): (&String, &Vec<(System, _)>)| {
                format!(
                    "{name} does not compile for WASI, so it is built with its files for {}",
                    others[0].0.os
                )
            };
            return Ok((std::fs::read(out)?, tried.iter().map(warning).collect()));
        };
        let mut hopeless = Vec::new();
        for (name, complaint) in by_package(&failure) {
            let complaint = first_complaints.entry(name.to_owned()).or_insert(complaint);
            let others = match tried.remove(name) {
                Some(mut others) => others.split_off(1),
                None if name.is_empty() => Vec::new(),
                None => stand_ins(go, name)?,
            };
            match others.is_empty() {
                true => hopeless.push(complaint.clone()),
                false => drop(tried.insert(name.into(), others)),
            }
        }
        if !hopeless.is_empty() || failure.is_empty() {
            bail!(
                "the build failed. Every package must compile with GOOS=wasip1 GOARCH=wasm; `go mod why PACKAGE` shows what imports one\n{}",
                hopeless.join("\n")
            );
        }
    }
    bail!("too many packages do not compile for WASI: {}", tried.into_keys().collect::<Vec<_>>().join(", "))
}

/// The systems for which the package has other files.
fn stand_ins(go: &Go, name: &str) -> Result<Vec<(System, Package)>> {
    let own = go.list(&[name], false)?.pop().unwrap_or_default();
    let mut others = Vec::new();
    for system in STAND_INS {
        let other = go.list_for(system, &[name], true)?.pop().unwrap_or_default();
        let needs_browser = other.imports.iter().any(|import| import == "syscall/js");
        if own.module.is_some()
            && !needs_browser
            && !other.go_files.is_empty()
            && other.go_files != own.go_files
        {
            others.push((system, other));
        }
    }
    Ok(others)
}

/// Go heads a package's errors with its name. What has no such head comes under the empty name.
fn by_package(output: &[String]) -> BTreeMap<&str, String> {
    let (mut complaints, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    for line in output {
        name = line.strip_prefix("# ").filter(|name| !name.contains(' ')).unwrap_or(name);
        complaints.entry(name).or_default().push(&**line);
    }
    complaints.into_iter().map(|(name, lines)| (name, lines.join("\n"))).collect()
}
