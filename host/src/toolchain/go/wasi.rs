//! WASI preview 1 for set-up, in which nothing depends on the machine or the moment, so that builds repeat.

use rand::{Rng, SeedableRng, rngs::StdRng};
use wasmtime::{Caller, Extern, Linker, Module, Result, Val, bail, format_err};

const WASI: &str = "wasi_snapshot_preview1";
const BAD_DESCRIPTOR: i32 = 8;
const REPORT: u32 = 3;
const MOST_OUTPUT: usize = 16 << 20;

pub struct World {
    arguments: Vec<String>,
    variables: Vec<String>,
    input: std::vec::IntoIter<u8>,
    pub output: Vec<u8>,
    pub report: Vec<u8>,
    /// Moves only when every goroutine sleeps. It starts where an instance's clock does.
    nanoseconds: u64,
    random: StdRng,
    /// The runtime's own seed is the first.
    pub draws: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("it exited with status {0}")]
pub struct Exit(u32);

impl World {
    pub fn new(arguments: Vec<String>, variables: Vec<String>, input: Vec<u8>) -> Self {
        let (output, report, random) = (Vec::new(), Vec::new(), StdRng::from_seed([0; 32]));
        Self {
            arguments,
            variables,
            input: input.into_iter(),
            output,
            report,
            nanoseconds: 1,
            random,
            draws: 0,
        }
    }

    fn call(&mut self, name: &str, memory: &mut Memory, arguments: &[u32]) -> Result<i32> {
        match (name, arguments) {
            ("args_sizes_get", &[count, bytes]) => memory.put_sizes(&self.arguments, count, bytes)?,
            ("environ_sizes_get", &[count, bytes]) => memory.put_sizes(&self.variables, count, bytes)?,
            ("args_get", &[pointers, text]) => memory.put_texts(&self.arguments, pointers, text)?,
            ("environ_get", &[pointers, text]) => memory.put_texts(&self.variables, pointers, text)?,
            ("clock_time_get", &[_, _, time]) => memory.put(time, &self.nanoseconds.to_le_bytes())?,
            ("random_get", &[at, length]) => {
                self.draws += 1;
                self.random.fill_bytes(memory.slice(at, length)?);
            }
            // Go waits on one clock, and with no files on nothing else.
            ("poll_oneoff", &[subscription, _, 1, events]) => {
                let timeout = u64::from_le_bytes(memory.get(subscription + 24)?);
                self.nanoseconds = self.nanoseconds.saturating_add(timeout);
                memory.put(events, &[0; 4])?;
            }
            // Go passes one buffer at a time.
            ("fd_read", &[0, vector, 1, read]) => {
                let filled = memory
                    .buffer(vector)?
                    .iter_mut()
                    .zip(&mut self.input)
                    .map(|(to, byte)| *to = byte)
                    .count();
                memory.put(read, &(filled as u32).to_le_bytes())?;
            }
            ("fd_write", &[descriptor @ 1..=REPORT, vector, 1, written]) => {
                let (bytes, kept) = (
                    memory.buffer(vector)?,
                    if descriptor == REPORT { &mut self.report } else { &mut self.output },
                );
                if kept.len() + bytes.len() > MOST_OUTPUT {
                    bail!("it printed more than 16Mi");
                }
                kept.extend(&*bytes);
                let length = bytes.len() as u32;
                memory.put(written, &length.to_le_bytes())?;
            }
            ("fd_fdstat_get", &[0..=REPORT, stat]) => memory.put(stat, &[0; 24])?,
            ("sched_yield", _) => {}
            ("proc_exit", &[status]) => bail!(Exit(status)),
            _ => return Ok(BAD_DESCRIPTOR),
        }
        Ok(0)
    }
}

/// The SDK calls no other import in set-up.
pub fn link(linker: &mut Linker<World>, module: &Module) -> Result<()> {
    linker.allow_shadowing(true);
    for import in module.imports().filter(|import| import.module() == WASI) {
        let (name, Some(r#type)) = (import.name().to_owned(), import.ty().func().cloned()) else { continue };
        linker.func_new(WASI, import.name(), r#type, move |mut caller: Caller<World>, given, results| {
            let memory = caller.get_export("memory").and_then(Extern::into_memory);
            let (memory, world) =
                memory.ok_or_else(|| format_err!("it has no memory"))?.data_and_store_mut(&mut caller);
            let arguments: Vec<_> = given.iter().map(|value| value.i32().unwrap_or(0) as u32).collect();
            results.fill(Val::I32(world.call(&name, &mut Memory(memory), &arguments)?));
            Ok(())
        })?;
    }
    linker.define_unknown_imports_as_traps(module)
}

struct Memory<'a>(&'a mut [u8]);

impl Memory<'_> {
    fn slice(&mut self, at: u32, length: u32) -> Result<&mut [u8]> {
        let slice = self.0.get_mut(at as usize..at as usize + length as usize);
        slice.ok_or_else(|| format_err!("it passed a pointer outside its memory"))
    }

    fn get<const N: usize>(&mut self, at: u32) -> Result<[u8; N]> {
        Ok((*self.slice(at, N as u32)?).try_into()?)
    }

    fn put(&mut self, at: u32, bytes: &[u8]) -> Result<()> {
        self.slice(at, bytes.len() as u32).map(|slice| slice.copy_from_slice(bytes))
    }

    fn buffer(&mut self, vector: u32) -> Result<&mut [u8]> {
        let (at, length) = (self.get(vector)?, self.get(vector + 4)?);
        self.slice(u32::from_le_bytes(at), u32::from_le_bytes(length))
    }

    fn put_sizes(&mut self, texts: &[String], count: u32, bytes: u32) -> Result<()> {
        self.put(count, &(texts.len() as u32).to_le_bytes())?;
        self.put(bytes, &texts.iter().map(|text| text.len() as u32 + 1).sum::<u32>().to_le_bytes())
    }

    fn put_texts(&mut self, texts: &[String], pointers: u32, mut at: u32) -> Result<()> {
        for (pointer, text) in (pointers..).step_by(4).zip(texts) {
            self.put(pointer, &at.to_le_bytes())?;
            self.put(at, &[text.as_bytes(), &[0]].concat())?;
            at += text.len() as u32 + 1;
        }
        Ok(())
    }
}
