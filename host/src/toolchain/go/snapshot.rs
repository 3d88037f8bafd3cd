//! Runs an operator's initialisation and set-up, and makes the result its module's initial state.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use wasm_encoder::{DataSection, RawSection};
use wasmparser::{Parser, Payload};
use wasmtime::{Config, Engine, Instance, Linker, Module, Store, Strategy, Trap, Val};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

use super::wasi::{self, Exit, World};

const SET_UP: &str = "pintle-set-up";
const LONGEST_SET_UP: Duration = Duration::from_secs(120);
const LINES_SHOWN: usize = 60;

/// Returns the new module, and the world as set-up left it.
pub fn take(module: &[u8], world: World) -> Result<(Vec<u8>, World)> {
    let mut wizer = Wizer::new();
    let (context, instrumented) = wizer.init_func(SET_UP).instrument(module)?;
    // The code runs once, and Winch compiles it in a tenth of Cranelift's time.
    let mut config = Config::new();
    let engine =
        Engine::new(config.strategy(Strategy::Winch).epoch_interruption(true).native_unwind_info(false))?;
    let module = Module::new(&engine, instrumented)?;
    let mut linker = Linker::new(&engine);
    wasi::link(&mut linker, &module)?;
    let mut store = Store::new(&engine, world);
    store.set_epoch_deadline(1);
    let (_running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(LONGEST_SET_UP) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
        }
    });
    let instance = linker.instantiate(&mut store, &module)?;
    for name in ["_initialize", SET_UP] {
        if let Err(error) = instance.get_typed_func::<(), ()>(&mut store, name)?.call(&mut store, ()) {
            return Err(explain(&error, store.data())).context("the operator's set-up failed");
        }
    }
    let mut state = State { store, instance };
    let snapshot = futures::executor::block_on(wizer.snapshot(&context, &mut state))?;
    Ok((without_empty_segments(&snapshot)?, state.store.into_data()))
}

/// Wizer keeps an empty segment for each of Go's, and Go has as many as a module may. Its code refers to none.
fn without_empty_segments(module: &[u8]) -> Result<Vec<u8>> {
    let mut rewritten = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::DataSection(segments) => {
                let mut kept = DataSection::new();
                for segment in segments {
                    let segment = segment?;
                    if !segment.data.is_empty() {
                        kept.raw(&module[segment.range]);
                    }
                }
                rewritten.section(&kept);
            }
            Payload::DataCountSection { .. } => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    rewritten.section(&RawSection { id, data: &module[range] });
                }
            }
        }
    }
    Ok(rewritten.finish())
}

fn explain(error: &wasmtime::Error, world: &World) -> anyhow::Error {
    let cause = match (error.downcast_ref::<Exit>(), error.downcast_ref::<Trap>()) {
        (Some(exit), _) => exit.to_string(),
        (_, Some(Trap::Interrupt)) => format!("it ran for more than {LONGEST_SET_UP:?}"),
        _ => error.root_cause().to_string(),
    };
    let output = String::from_utf8_lossy(&world.output);
    let lines: Vec<_> = output.lines().collect();
    // Of a crash the start matters, and of a log the end.
    let crash =
        lines.iter().position(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    let shown = lines.iter().skip(crash.unwrap_or(lines.len().saturating_sub(LINES_SHOWN))).take(LINES_SHOWN);
    anyhow!("{}", shown.fold(cause, |text, line| text + "\n" + &line.replace('\t', "  ")))
}

struct State {
    store: Store<World>,
    instance: Instance,
}

/// Wizer asks only for what it has made the module export, and Go's globals are integers.
impl InstanceState for State {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        match self.instance.get_global(&mut self.store, name).map(|global| global.get(&mut self.store)) {
            Some(Val::I32(value)) => SnapshotVal::I32(value),
            Some(Val::I64(value)) => SnapshotVal::I64(value),
            other => unreachable!("the global {name} is {other:?}"),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        let memory = self.instance.get_memory(&mut self.store, name).expect("Wizer has exported the memory");
        contents(memory.data(&self.store));
    }
}
