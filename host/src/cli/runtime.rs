use anyhow::Result;

pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("host")
        .enable_all()
        .build()?;
    runtime.spawn(crate::allocator::return_freed_memory());
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}
