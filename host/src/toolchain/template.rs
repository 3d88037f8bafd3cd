//! The files that the binary carries: the SDKs, and the projects that `pintle new` starts.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};

/// Every file below `folder`, by its path within that. A name loses its `.in`, which hides a file from cargo, go and git.
pub fn texts<'a>(template: &'a Dir, folder: &str) -> Vec<(PathBuf, &'a str)> {
    let within = |(path, text): (PathBuf, _)| Some((Path::strip_prefix(&path, folder).ok()?.into(), text));
    all_texts(template).into_iter().filter_map(within).collect()
}

fn all_texts<'a>(dir: &'a Dir) -> Vec<(PathBuf, &'a str)> {
    let of_entry = |entry: &'a DirEntry| match entry {
        DirEntry::Dir(dir) => all_texts(dir),
        DirEntry::File(file) => {
            let path = match file.path() {
                path if path.extension().is_some_and(|extension| extension == "in") => {
                    path.with_extension("")
                }
                // An editor's swap file, or the like.
                path if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) => {
                    return Vec::new();
                }
                path => path.into(),
            };
            file.contents_utf8().map(|text| (path, text)).into_iter().collect()
        }
    };
    dir.entries().iter().flat_map(of_entry).collect()
}
