//! The benchmark. `hack/bench` builds what it needs, and `docs/performance.md` gives the method.

mod chart;
mod contender;
mod edits;
mod etcd;
mod lab;
mod table;
mod usage;
mod workloads;

use std::{fs, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};

use self::{contender::Programs, workloads::Workload};

/// The same as the host's, for the native side of a single pass.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// [default: all]
    workloads: Vec<Workload>,
    /// Holds the plugin and the Go controller, and receives table.md and chart.svg
    #[arg(long)]
    dir: PathBuf,
    /// How often each contender runs each workload
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// A few objects and one round, to show that the benchmark works. Its figures mean nothing
    #[arg(long)]
    tiny: bool,
    /// How many objects, for a quicker look
    #[arg(long, default_value_t = 10_000, conflicts_with = "tiny")]
    objects: usize,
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

fn main() {
    let args = Args::parse();
    let (programs, seconds) = (Programs::find(&args.dir), Duration::from_secs);
    let plan = if args.tiny {
        Plan {
            programs,
            rounds: 1,
            objects: 30,
            editing: seconds(1),
            controllers: 2,
            swaps: 12,
            settling: seconds(0),
        }
    } else {
        Plan {
            programs,
            rounds: args.rounds,
            objects: args.objects,
            editing: seconds(15),
            controllers: 50,
            swaps: 1000,
            settling: seconds(10),
        }
    };
    let chosen = if args.workloads.is_empty() { Workload::value_variants() } else { &args.workloads };
    let rows: Vec<_> = chosen.iter().flat_map(|workload| workload.run(&plan)).collect();

    let table = table::markdown(&rows);
    print!("{table}");
    for (name, contents) in [("table.md", table), ("chart.svg", chart::svg(&rows))] {
        fs::write(args.dir.join(name), contents).expect("write the results");
    }
    eprintln!("The table and the chart are in {}", args.dir.display());
}
