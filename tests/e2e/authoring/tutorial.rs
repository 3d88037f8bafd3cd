//! Follows docs/tutorial.md: runs its `sh` blocks, applies its `diff` blocks, and expects each `text` block in
//! the output of the command before it.

use std::fs;

use pintle_tests::{Process, eventually_within, repository};

use super::desk::{BUILD_TIME, Desk};

#[test]
fn the_tutorial_works_as_written() {
    let tutorial = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let mut reader = Reader { desk: Desk::new(), dev: None, output: String::new() };
    for block in tutorial.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => commands.lines().for_each(|command| reader.enter(command)),
            ("diff", diff) => reader.edit(diff),
            ("text", lines) => lines.lines().for_each(|line| reader.expect(line)),
            // Output that differs from run to run, and code that is quoted from the project.
            ("console", _) => {}
            ("rust", code) => {
                let project = reader.source("src/lib.rs") + &reader.source("src/types.rs");
                assert!(words(&project).contains(&words(code)), "{code}");
            }
            (language, _) => panic!("the tutorial has a block of {language:?}, which nothing checks"),
        }
    }
    assert!(reader.dev.expect("the tutorial runs `pintle dev`").stop().success());
}

struct Reader {
    desk: Desk,
    dev: Option<Process>,
    output: String,
}

impl Reader {
    fn enter(&mut self, command: &str) {
        if let Some(project) = command.strip_prefix("cd ") {
            self.desk.enter(project);
        } else if let Some(file) = command.strip_prefix("export KUBECONFIG=") {
            self.desk.kubeconfig = Some(self.desk.run(&format!("printf %s \"{file}\"")).success());
        } else if command.starts_with("pintle dev") {
            self.start_dev(command);
        } else {
            let has_cluster = self.desk.kubeconfig.is_some();
            assert!(has_cluster || !command.starts_with("kubectl"), "`{command}` has no cluster yet");
            self.output = self.desk.run(command).success();
        }
    }

    fn start_dev(&mut self, command: &str) {
        let dev = Process::spawn(self.desk.shell(command));
        eventually_within(BUILD_TIME, "the first pass", || {
            assert!(dev.is_running(), "`pintle dev` has ended");
            dev.log.text().contains("default/hello |")
        });
        self.dev = Some(dev);
    }

    /// One hunk, under a `+++ FILE` line.
    fn edit(&self, diff: &str) {
        let (file, hunk) = diff.strip_prefix("+++ ").and_then(|diff| diff.split_once('\n')).unwrap();
        let without = |mark| -> String {
            let kept = hunk.lines().filter(|line| !line.starts_with(mark));
            kept.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
        };
        self.desk.edit(file, &without('+'), &without('-'));
    }

    fn expect(&self, line: &str) {
        assert!(words(&self.output).contains(&words(line)), "expected {line:?} in:\n{}", self.output);
    }

    fn source(&self, file: &str) -> String {
        fs::read_to_string(self.desk.dir.join(file)).unwrap()
    }
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
