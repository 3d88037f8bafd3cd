//! The benchmark. `hack/bench` builds what it needs, and `docs/performance.md` gives the method.

mod ab;
mod apps;
mod chart;
mod contender;
mod edits;
mod etcd;
mod lab;
mod table;
mod usage;
mod workloads;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Parser, ValueEnum};

use self::{contender::Programs, workloads::Workload};

/// The same as the host's, for the native side of a single pass.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// [default: all]
    workloads: Vec<Workload>,
    /// Holds the host, the plugins and the peers, and receives table.md and chart.svg
    #[arg(long)]
    dir: PathBuf,
    /// How often each contender runs each workload
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// A few objects and one round, to show that the benchmark works. Its figures mean nothing
    #[arg(long)]
    tiny: bool,
    /// How many objects, for a quicker look [default: 10,000, and 3,000 with --ab]
    #[arg(long, conflicts_with = "tiny")]
    objects: Option<usize>,
    /// Instead of the workloads, compare the host and the plugins with those in the folder `base` of --dir
    #[arg(long, value_name = "TRIAL", conflicts_with = "workloads")]
    ab: Option<ab::Trial>,
}

pub struct Plan {
    pub programs: Programs,
    pub rounds: u8,
    pub objects: usize,
    pub editing: Duration,
    pub controllers: usize,
    pub swaps: usize,
    /// The longest wait for a quiet machine before a run.
    pub settling: Duration,
}

impl Args {
    fn plan(&self, dir: &Path) -> Plan {
        let (programs, seconds) = (Programs::find(dir), Duration::from_secs);
        if self.tiny {
            let (editing, settling) = (seconds(1), seconds(0));
            return Plan { programs, rounds: 1, objects: 30, editing, controllers: 2, swaps: 12, settling };
        }
        Plan {
            programs,
            rounds: self.rounds,
            objects: self.objects.unwrap_or(if self.ab.is_some() { 3000 } else { 10_000 }),
            editing: seconds(30),
            controllers: 50,
            swaps: 1000,
            settling: seconds(10),
        }
    }
}

fn main() {
    let args = Args::parse();
    if let Some(trial) = args.ab {
        return ab::compare(trial, &[args.plan(&args.dir.join("base")), args.plan(&args.dir)]);
    }
    let plan = args.plan(&args.dir);
    let chosen = if args.workloads.is_empty() { Workload::value_variants() } else { &args.workloads };
    let rows: Vec<_> = chosen
        .iter()
        .flat_map(|workload| workload.run(&plan))
        .inspect(|row| eprint!("{}", row.line()))
        .collect();

    let table = table::markdown(&rows);
    print!("{table}");
    for (name, contents) in [("table.md", table), ("chart.svg", chart::svg(&rows))] {
        fs::write(args.dir.join(name), contents).expect("write the results");
    }
    eprintln!("The table and the chart are in {}", args.dir.display());
}
