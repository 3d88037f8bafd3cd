//! How the demo talks.

use std::io::IsTerminal;

use pintle_tests::{Cluster, Finish};

pub fn chapter(title: &str) {
    println!("\n{}", styled("1", &format!("== {title}")));
}

pub fn say(text: &str) {
    println!("\n{text}");
}

/// Reports something that has been checked.
pub fn observed(fact: &str) {
    println!("\n{} {fact}", styled("32", "ok:"));
}

/// Shows a command as a user would type it.
pub fn command(line: &str) {
    println!("\n  {}", styled("36", &format!("$ {line}")));
}

pub fn output(text: &str) {
    for line in text.lines() {
        println!("  {line}");
    }
}

/// Runs kubectl with `args`, split at spaces, and shows the command and its output.
pub fn kubectl(cluster: &Cluster, args: &str) {
    let quoted =
        args.split(' ').map(|arg| if arg.contains('"') { format!("'{arg}'") } else { arg.to_owned() });
    command(&format!("kubectl {}", quoted.collect::<Vec<_>>().join(" ")));
    let mut kubectl = cluster.kubectl();
    output(&kubectl.current_dir(pintle_tests::repository()).args(args.split(' ')).finish().success());
}

fn styled(ansi_code: &str, text: &str) -> String {
    let in_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    if in_colour { format!("\x1b[{ansi_code}m{text}\x1b[0m") } else { text.to_owned() }
}
