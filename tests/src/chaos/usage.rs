//! The most memory and descriptors that any replica has held, sampled from `/proc`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Peak {
    /// Resident and anonymous, which leaves out the pages of a large debug binary.
    pub mebibytes: usize,
    pub descriptors: usize,
}

#[derive(Default)]
struct Samples {
    processes: HashSet<u32>,
    peak: Peak,
}

pub struct Usage(Arc<Mutex<Samples>>);

impl Usage {
    pub fn start() -> Usage {
        let samples = Arc::<Mutex<Samples>>::default();
        let wanted = Arc::downgrade(&samples);
        thread::spawn(move || {
            while let Some(samples) = wanted.upgrade() {
                samples.lock().take_one();
                thread::sleep(INTERVAL);
            }
        });
        Usage(samples)
    }

    pub fn watch(&self, process: u32) {
        self.0.lock().processes.insert(process);
    }

    pub fn forget(&self, process: u32) {
        self.0.lock().processes.remove(&process);
    }

    /// Since the last call.
    pub fn take_peak(&self) -> Peak {
        let mut samples = self.0.lock();
        samples.take_one();
        assert!(samples.peak.mebibytes > 0, "the chaos run needs Linux's /proc");
        std::mem::take(&mut samples.peak)
    }
}

impl Samples {
    fn take_one(&mut self) {
        for now in self.processes.iter().filter_map(|&process| sample(process)) {
            self.peak.mebibytes = self.peak.mebibytes.max(now.mebibytes);
            self.peak.descriptors = self.peak.descriptors.max(now.descriptors);
        }
    }
}

/// `None` for a process that has ended.
fn sample(process: u32) -> Option<Peak> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: usize = status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(Peak {
        mebibytes: kibibytes / 1024,
        descriptors: fs::read_dir(format!("/proc/{process}/fd")).ok()?.count(),
    })
}
