//! Reads files away from the thread that accepts, since a volume may stall.

use std::io;

use tokio::sync::Semaphore;

/// A read cannot be interrupted, so each one that stalls keeps its thread.
static READERS: Semaphore = Semaphore::const_new(16);

/// Dropping the future abandons the read.
pub async fn read_files<T: Send + 'static>(read: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let permit = READERS.acquire().await;
    let reading = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        read()
    });
    Ok(reading.await?)
}
