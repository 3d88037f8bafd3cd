//! A long-running child process.

use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::wait::eventually;
use crate::{Log, janitor};

/// Killed when dropped. If a panic drops it, the end of its log is printed.
pub struct Process {
    /// Its stdout and stderr together.
    pub log: Log,
    name: String,
    child: Mutex<Child>,
}

impl Process {
    #[track_caller]
    pub fn spawn(mut command: Command) -> Process {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        let (output, input) = std::io::pipe().expect("create a pipe");
        command.stdin(Stdio::null()).stdout(input.try_clone().expect("share a pipe")).stderr(input);
        Process { child: Mutex::new(janitor::spawn(&mut command)), log: Log::follow(output), name }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        // Once the exit status is collected, the id may be another process's.
        assert!(self.is_running(), "{} has already exited", self.name);
        kill_process(Pid::from_child(&self.child.lock()), signal).expect("send a signal");
    }

    /// Sends SIGSTOP and waits until every thread has stopped.
    #[track_caller]
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        let child = WaitId::Pid(Pid::from_child(&self.child.lock()));
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        eventually("the process is frozen", || waitid(child.clone(), options).expect("ask about a child"));
    }

    /// Sends SIGTERM and returns at once.
    #[track_caller]
    pub fn sigterm(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn stop(&self) -> ExitStatus {
        self.sigterm();
        self.wait_exit()
    }

    /// `kill -9`.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Afterwards the log is complete.
    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        eventually(&format!("{} exits", self.name), || self.exit_status().filter(|_| self.log.has_ended()))
    }

    /// Resident memory in bytes.
    #[track_caller]
    pub fn resident_memory(&self) -> u64 {
        let id = self.id().to_string();
        let report = match std::fs::read_to_string(format!("/proc/{id}/status")) {
            Ok(status) => status.split_once("VmRSS:").unwrap_or_default().1.to_owned(),
            Err(_) => {
                let ps = Command::new("ps").args(["-o", "rss=", "-p", &id]).output().expect("run ps");
                String::from_utf8_lossy(&ps.stdout).into_owned()
            }
        };
        let kibibytes = report.split_whitespace().next().and_then(|number| number.parse::<u64>().ok());
        kibibytes.expect("only a running process has resident memory") * 1024
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("ask for a child's exit status")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("---- end of the log of {} ----\n{}", self.name, self.log.tail(40));
        }
    }
}
