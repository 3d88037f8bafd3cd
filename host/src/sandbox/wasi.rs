//! WASI 0.2 with nothing granted: no files, sockets, environment or arguments. Output goes to the log.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{
    WasiCtx, WasiCtxView,
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};

use super::{
    Call, Level, Seam,
    readings::{CurrentSeam, Readings},
};

const MOST_HANDLES: usize = 1024;
const MOST_OUTPUT: usize = 64 << 10;

pub struct Wasi {
    seam: CurrentSeam,
    context: WasiCtx,
    table: ResourceTable,
    stdout: Output,
    stderr: Output,
}

impl Wasi {
    pub fn new(seam: &Arc<dyn Seam>) -> Self {
        let (stdout, stderr) = (Output::default(), Output::default());
        let mut builder = WasiCtx::builder();
        builder.stdout(stdout.clone()).stderr(stderr.clone()).max_random_size(1 << 20);
        builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let seam = Arc::new(Mutex::new(seam.clone()));
        let readings = || Readings::new(&seam);
        builder.wall_clock(readings()).monotonic_clock(readings()).insecure_random_seed(readings().seed());
        builder.secure_random(readings().generator()).insecure_random(readings().generator());
        let mut table = ResourceTable::new();
        table.set_max_capacity(MOST_HANDLES);
        Self { seam, context: builder.build(), table, stdout, stderr }
    }

    pub fn attach(&self, seam: &Arc<dyn Seam>) {
        *self.seam.lock() = seam.clone();
    }

    pub fn view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.context, table: &mut self.table }
    }

    /// What the instance has printed since it was last asked, as log calls.
    pub fn take_output(&self) -> Vec<Call> {
        let lines = |output: &Output, level| {
            let text = String::from_utf8_lossy(&std::mem::take(&mut *output.0.lock())).into_owned();
            text.lines()
                .map(|line| Call::Log { level, message: line.into(), fields: String::new() })
                .collect::<Vec<_>>()
        };
        [lines(&self.stdout, Level::Info), lines(&self.stderr, Level::Warn)].concat()
    }
}

/// Keeps the first bytes written and drops the rest, so that printing never fails.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    fn keep(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        let room = MOST_OUTPUT - kept.len();
        kept.extend(&bytes[..bytes.len().min(room)]);
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.keep(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MOST_OUTPUT)
    }
}

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.keep(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
