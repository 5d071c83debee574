//! Reading a secret from a thread that also moves data.

use std::io;

use crate::config::Secret;

/// A file is read on the blocking pool, since its volume may be slow.
pub async fn read_secret(secret: &Secret) -> io::Result<String> {
    let Secret::File(path) = secret else { return secret.read() };
    let file = secret.clone();
    let text = tokio::task::spawn_blocking(move || file.read()).await??;
    // A file is empty for a moment while it is rewritten. That must not reach a broker as a wrong password.
    if text.is_empty() { Err(io::Error::other(format!("{} is empty", path.display()))) } else { Ok(text) }
}
