//! Where a plugin's author works: an empty folder outside the repository, and a shell with the tools on PATH.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use pintle_tests::{Finish, Output, pintle, repository, temp_dir, tool};

/// For whatever may compile from cold, on a busy machine.
pub const BUILD_TIME: Duration = Duration::from_secs(900);

/// The repository's target folder.
pub fn target_dir() -> PathBuf {
    let program = env::current_exe().expect("find the running program");
    program.ancestors().nth(3).expect("a test runs from TARGET/PROFILE/deps").to_owned()
}

pub struct Desk {
    pub dir: PathBuf,
    pub kubeconfig: Option<String>,
    bin: PathBuf,
}

impl Desk {
    pub fn new() -> Desk {
        let bin = temp_dir().keep();
        let link = |name, program: &Path| std::os::unix::fs::symlink(program, bin.join(name)).unwrap();
        link("pintle", pintle().get_program().as_ref());
        for name in ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] {
            link(name, &tool(name));
        }
        Desk { dir: temp_dir().keep(), kubeconfig: None, bin }
    }

    /// Enters a project, and pins its dependencies to those that the repository's build has fetched.
    pub fn enter(&mut self, project: &str) {
        self.dir.push(project);
        fs::copy(repository().join("Cargo.lock"), self.dir.join("Cargo.lock")).expect("copy the lock file");
    }

    /// Starts a project, and gives it the code of `tests/ecosystem`.
    pub fn enter_ecosystem(&mut self, name: &str) {
        self.run(&format!("pintle new {name}")).success();
        self.enter(name);
        let source = repository().join("tests/ecosystem");
        fs::copy(source.join("src/lib.rs"), self.dir.join("src/lib.rs")).expect("copy the code");
        let manifest = fs::read_to_string(source.join("Cargo.toml")).expect("read the manifest");
        self.add_dependencies(manifest.split_once("# What a new project lacks:").expect("it says so").1);
    }

    pub fn add_dependencies(&self, lines: &str) {
        self.edit("Cargo.toml", "[dependencies]\n", &format!("[dependencies]\n{lines}\n"));
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let source = fs::read_to_string(self.dir.join(file)).expect("read a file of the project");
        assert_eq!(source.matches(old).count(), 1, "{file} should hold this once:\n{old}");
        fs::write(self.dir.join(file), source.replace(old, new)).expect("write a file of the project");
    }

    /// Makes a crate beside the project, and has the starter's title pass through its function `title`.
    pub fn add_library_beside(&self, body: &str) {
        let library = self.dir.with_file_name("library");
        fs::create_dir_all(library.join("src")).expect("make a folder");
        let manifest = "[package]\nname = \"library\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";
        fs::write(library.join("Cargo.toml"), manifest).expect("write a manifest");
        let source = format!("pub fn title(title: &str) -> String {{ {body} }}");
        fs::write(library.join("src/lib.rs"), source).expect("write the library");
        self.add_dependencies(r#"library = { path = "../library" }"#);
        self.edit("src/lib.rs", "site.spec.title.clone()", "library::title(&site.spec.title)");
    }

    pub fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {line}")]).current_dir(&self.dir);
        for (variable, value) in pintle().get_envs() {
            match value {
                Some(value) => shell.env(variable, value),
                None => shell.env_remove(variable),
            };
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.bin.clone()].into_iter().chain(env::split_paths(&path)));
        shell.env("PATH", path.expect("join PATH"));
        shell.envs(self.kubeconfig.iter().map(|file| ("KUBECONFIG", file)));
        // Products go to the project's own target folder, but dependencies are compiled only once.
        shell.env_remove("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", target_dir());
        shell.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_NET_OFFLINE", "true");
        shell
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.shell(line).finish_with("", BUILD_TIME)
    }
}
