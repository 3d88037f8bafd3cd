//! Holds the layering that `docs/architecture.md` describes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use syn::{Item, UseTree, Visibility, visit::Visit};

/// A module may use only those before it.
const LAYERS: &str = "allocator util json model cluster registry sandbox capability seam controller loader rollout serve toolchain cli";

/// Modules that must not use one that comes before them.
const APART: [(&str, &str); 4] =
    [("json", "util"), ("registry", "cluster"), ("sandbox", "cluster"), ("sandbox", "registry")];

/// A module's or an item's path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct File {
    module: Name,
    children: BTreeSet<String>,
    /// What each `use` names.
    aliases: BTreeMap<String, Name>,
    /// Leaves out re-exports, which only give an item a second name.
    used: BTreeSet<Name>,
}

impl File {
    fn read(module: Name, source: &str) -> Self {
        let mut items = syn::parse_file(source).unwrap().items;
        items.retain(|item| !matches!(item, Item::Mod(inner) if inner.ident.to_string().ends_with("tests")));
        let children = items.iter().filter_map(|item| {
            if let Item::Mod(child) = item { Some(child.ident.to_string()) } else { None }
        });
        let mut file = Self { module, children: children.collect(), ..Self::default() };
        items.iter().for_each(|item| file.visit_item(item));
        file
    }

    /// `None` for another crate's.
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let ups = path.iter().take_while(|segment| *segment == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].into()),
            "self" => Some([&self.module, &path[1..]].concat()),
            "super" => Some([&self.module[..self.module.len() - ups], &path[ups..]].concat()),
            first if self.children.contains(first) => Some([&self.module, path].concat()),
            first => Some([self.aliases.get(first)?, &path[1..]].concat()),
        }
    }

    fn import(&mut self, mut path: Name, tree: &UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.import(path, &inner.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree, is_reexport));
            }
            UseTree::Name(leaf) => (leaf.ident.to_string(), None),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), Some(leaf.rename.to_string())),
            UseTree::Glob(_) => ("self".into(), None),
        };
        path.extend((name != "self").then_some(name));
        let Some(target) = self.absolute(&path) else { return };
        self.aliases.insert(alias.or(path.pop()).unwrap(), target.clone());
        self.used.extend((!is_reexport).then_some(target));
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Name::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Name = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.used.extend(self.absolute(&segments).filter(|_| segments.len() > 1));
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// For each file, the other files that define what it uses.
fn imports(files: &BTreeMap<Name, File>) -> BTreeMap<Name, BTreeSet<Name>> {
    fn definer(files: &BTreeMap<Name, File>, name: &[String]) -> Name {
        let depth = (0..=name.len()).rfind(|depth| files.contains_key(&name[..*depth])).unwrap_or(0);
        match name.get(depth).and_then(|item| files.get(&name[..depth])?.aliases.get(item)) {
            Some(target) => definer(files, &[target, &name[depth + 1..]].concat()),
            None => name[..depth].into(),
        }
    }
    let of = |file: &File| {
        file.used.iter().map(|name| definer(files, name)).filter(|other| *other != file.module).collect()
    };
    files.iter().map(|(module, file)| (module.clone(), of(file))).collect()
}

/// Some files that import each other in a circle, if any do.
fn circle(mut imports: BTreeMap<Name, BTreeSet<Name>>) -> Option<String> {
    while let Some(leaf) =
        imports.iter().find(|(_, used)| !used.iter().any(|other| imports.contains_key(other)))
    {
        imports.remove(&leaf.0.clone());
    }
    let mut trail = vec![imports.keys().next()?];
    loop {
        let next = imports[*trail.last()?].iter().find(|other| imports.contains_key(*other))?;
        if let Some(start) = trail.iter().position(|seen| *seen == next) {
            return Some(trail[start..].iter().map(|name| name.join("::")).collect::<Vec<_>>().join(" -> "));
        }
        trail.push(next);
    }
}

fn read_below(dir: &Path, module: &Name, files: &mut BTreeMap<Name, File>) {
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let name: Name = module.iter().cloned().chain((stem != "mod").then(|| stem.into())).collect();
        if path.is_dir() {
            read_below(&path, &name, files);
        } else if path.extension().is_some_and(|extension| extension == "rs")
            && !stem.ends_with("_tests")
            && !["lib", "main"].contains(&stem)
        {
            files.insert(name.clone(), File::read(name, &std::fs::read_to_string(&path).unwrap()));
        }
    }
}

fn host() -> BTreeMap<Name, BTreeSet<Name>> {
    let mut files = BTreeMap::new();
    read_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Name::new(), &mut files);
    imports(&files)
}

#[test]
fn a_module_uses_only_those_before_it() {
    let rank = |name: &str| {
        LAYERS.split(' ').position(|layer| layer == name).unwrap_or_else(|| panic!("{name} has no layer"))
    };
    let imports = host();
    assert!(imports.values().flatten().count() > imports.len());
    for (file, used) in &imports {
        for other in used.iter().filter(|other| !other.is_empty()) {
            let (from, to) = (file[0].as_str(), other[0].as_str());
            assert!(
                rank(to) <= rank(from) && !APART.contains(&(from, to)),
                "{} uses {}",
                file.join("::"),
                other.join("::")
            );
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(circle(host()), None);
}

#[test]
fn a_circle_is_found_through_a_reexport_and_an_inline_path() {
    let sources = [
        ("a", "mod b; mod c; pub use b::B;"),
        ("a b", "fn f() { crate::a::c::g() }"),
        ("a c", "use super::B;"),
    ];
    let files = sources.map(|(module, source)| {
        let module: Name = module.split(' ').map(Into::into).collect();
        (module.clone(), File::read(module, source))
    });
    assert_eq!(circle(imports(&files.into())).unwrap(), "a::b -> a::c");
}
