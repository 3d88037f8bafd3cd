//! What a child process has logged.

use std::io::{ErrorKind, PipeReader, Read};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{self, PollFd, PollFlags};
use rustix::io::ioctl_fionbio;
use serde_json::{Value, json};

use crate::wait::{DEADLINE, poll};

/// A growing log, or the part of it after some moment. A line that is not JSON is `{"message": line}`.
#[derive(Clone)]
pub struct Log {
    shared: Arc<Mutex<Lines>>,
    start: usize,
}

struct Lines {
    pipe: PipeReader,
    /// The start of a line whose end is yet to come.
    partial: Vec<u8>,
    text: Vec<String>,
    /// One entry for each of `text`.
    parsed: Vec<Value>,
    ended: bool,
}

impl Lines {
    fn take_in(&mut self) {
        let read = self.pipe.read_to_end(&mut self.partial);
        self.ended = !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        for line in std::mem::take(&mut self.partial).split_inclusive(|byte| *byte == b'\n') {
            let Some(line) = line.strip_suffix(b"\n").or(self.ended.then_some(line)) else {
                return self.partial = line.into();
            };
            let text = String::from_utf8_lossy(line).into_owned();
            let parsed = serde_json::from_str(&text).ok().filter(Value::is_object);
            self.parsed.push(parsed.unwrap_or_else(|| json!({"message": text})));
            self.text.push(text);
        }
    }
}

impl Log {
    pub(crate) fn follow(pipe: PipeReader) -> Log {
        ioctl_fionbio(&pipe, true).expect("make a pipe non-blocking");
        let readable = pipe.try_clone().expect("share a pipe");
        let lines = Lines { pipe, partial: Vec::new(), text: Vec::new(), parsed: Vec::new(), ended: false };
        let log = Log { shared: Arc::new(Mutex::new(lines)), start: 0 };
        // A full pipe would stop the process.
        let drained = log.clone();
        std::thread::spawn(move || {
            while !drained.has_ended() {
                let _ = event::poll(&mut [PollFd::new(&readable, PollFlags::IN)], None);
            }
        });
        log
    }

    /// Empties the pipe first, so a test that has seen an effect also sees what was logged before it.
    fn current(&self) -> MutexGuard<'_, Lines> {
        let mut lines = self.shared.lock();
        lines.take_in();
        lines
    }

    /// The lines that are yet to come. Take this before the action whose effect you will wait for.
    pub fn since_now(&self) -> Log {
        Log { shared: self.shared.clone(), start: self.current().text.len() }
    }

    pub fn lines(&self) -> Vec<Value> {
        self.current().parsed[self.start..].to_vec()
    }

    /// Everything as it was printed.
    pub fn text(&self) -> String {
        self.tail(usize::MAX)
    }

    pub fn tail(&self, count: usize) -> String {
        let text = &self.current().text[self.start..];
        text[text.len().saturating_sub(count)..].join("\n")
    }

    pub fn count(&self, matches: impl Fn(&Value) -> bool) -> usize {
        self.current().parsed[self.start..].iter().filter(|line| matches(line)).count()
    }

    pub fn count_message(&self, message: &str) -> usize {
        self.count(|line| line["message"] == message)
    }

    /// The first line that matches, which may be one logged already. Fails early if the process ends.
    #[track_caller]
    pub fn wait(&self, what: &str, mut matches: impl FnMut(&Value) -> bool) -> Value {
        let mut next = self.start;
        let outcome = poll(DEADLINE, || {
            let (fresh, ended) = {
                let lines = self.current();
                (lines.parsed[next..].to_vec(), lines.ended)
            };
            next += fresh.len();
            let found = fresh.into_iter().find(&mut matches);
            (found.is_some() || ended).then_some(found)
        });
        match outcome {
            Some(Some(line)) => line,
            Some(None) => panic!("the process ended without logging: {what}"),
            None => panic!("waited {DEADLINE:?} in vain for the log line: {what}"),
        }
    }

    /// The first line whose message is exactly `message`.
    #[track_caller]
    pub fn wait_message(&self, message: &str) -> Value {
        self.wait(message, |line| line["message"] == message)
    }

    /// The first line with `text` in its message or in any other field.
    #[track_caller]
    pub fn wait_text(&self, text: &str) -> Value {
        let holds_text = |field: &Value| field.as_str().is_some_and(|field| field.contains(text));
        self.wait(text, |line| line.as_object().is_some_and(|fields| fields.values().any(holds_text)))
    }

    /// The first "pass done" line for `key`, which is `name` or `namespace/name`.
    #[track_caller]
    pub fn wait_pass(&self, key: &str) -> Value {
        self.wait_about_key("pass done", key)
    }

    /// The first "pass failed" line for `key`.
    #[track_caller]
    pub fn wait_failed_pass(&self, key: &str) -> Value {
        self.wait_about_key("pass failed", key)
    }

    #[track_caller]
    fn wait_about_key(&self, message: &str, key: &str) -> Value {
        self.wait(&format!("{message} for {key}"), |line| line["message"] == message && line["key"] == key)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.current().ended
    }
}
