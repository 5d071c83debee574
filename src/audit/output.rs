//! The file or the pipe that takes the trail. It is given whole lines only, as another kafgate may write there too.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Access, access};
use tracing::warn;

use crate::config::AuditPath;

const MODE: u32 = 0o640;
/// A pipe keeps a write of up to this size in one piece.
const WHOLE_IN_PIPE: usize = libc::PIPE_BUF;
const PAUSE_WHEN_PIPE_IS_FULL: Duration = Duration::from_millis(10);

pub(super) struct Output {
    path: AuditPath,
    file: File,
    opened: Metadata,
    /// It ends in part of a line, after a crash or a write that could not be taken back.
    is_mid_line: bool,
}

/// The bytes before `written` are whole lines, and have arrived.
pub(super) struct Failure {
    pub written: usize,
    pub error: io::Error,
}

impl Output {
    pub fn open(path: &AuditPath) -> io::Result<Self> {
        let (file, is_mid_line) = match path {
            AuditPath::StandardOutput => (io::stdout().as_fd().try_clone_to_owned()?.into(), false),
            AuditPath::File(file) => {
                let file_open = options().create(true).open(file).map_err(|error| cannot_open(file, &error))?;
                (file_open, last_byte(file).is_some_and(|byte| byte != b'\n'))
            }
        };
        Ok(Self { path: path.clone(), opened: file.metadata()?, file, is_mid_line })
    }

    pub fn write(&mut self, lines: &[u8]) -> Result<(), Failure> {
        let mut written = 0;
        self.follow_rotation().map_err(|error| Failure { written, error })?;
        if self.is_mid_line {
            self.write_piece(b"\n")?;
            self.is_mid_line = false;
        }
        let most = if self.opened.is_file() { usize::MAX } else { WHOLE_IN_PIPE };
        while written < lines.len() {
            let piece = first_lines(&lines[written..], most);
            self.write_piece(piece).map_err(|failure| Failure { written: written + failure.written, ..failure })?;
            written += piece.len();
        }
        Ok(())
    }

    /// A file that was only truncated needs nothing, as each write appends.
    fn follow_rotation(&mut self) -> io::Result<()> {
        let AuditPath::File(path) = &self.path else { return Ok(()) };
        let identity = |file: &Metadata| (file.dev(), file.ino());
        if fs::metadata(path).is_ok_and(|now| identity(&now) == identity(&self.opened)) {
            return Ok(());
        }
        match Self::open(&self.path) {
            Ok(new) => *self = new,
            Err(error) if self.file.metadata()?.nlink() == 0 => return Err(error),
            Err(error) => warn!(detail = %error, "audit trail goes on in the renamed file"),
        }
        Ok(())
    }

    fn write_piece(&mut self, lines: &[u8]) -> Result<(), Failure> {
        let mut done = 0;
        let error = loop {
            match self.file.write(&lines[done..]) {
                Ok(0) => break ErrorKind::WriteZero.into(),
                Ok(count) if done + count == lines.len() => return Ok(()),
                Ok(count) => done += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(PAUSE_WHEN_PIPE_IS_FULL),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break error,
            }
        };
        let written = whole_lines(&lines[..done]).unwrap_or(0);
        self.is_mid_line |= done > written && self.take_back(done - written).is_err();
        Err(Failure { written, error })
    }

    /// Removes the part of a line that a full disk had room for, unless something has been written after it.
    fn take_back(&mut self, bytes: usize) -> io::Result<()> {
        let (end, length) = (self.file.stream_position()?, self.file.metadata()?.len());
        let start = end.checked_sub(bytes as u64).filter(|_| end == length).ok_or(ErrorKind::Other)?;
        self.file.set_len(start)?;
        self.file.seek(SeekFrom::Start(start)).map(drop)
    }
}

/// Whether this user could open `path`. It creates nothing: a file that root left would shut the service out.
pub fn check_path(path: &AuditPath) -> io::Result<()> {
    let AuditPath::File(file) = path else { return Ok(()) };
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let checked = match options().open(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => access(folder, Access::WRITE_OK).map_err(Into::into),
        opened => opened.map(drop),
    };
    checked.map_err(|error| cannot_open(file, &error))
}

/// A FIFO that nobody reads is an error, and no wait.
fn options() -> fs::OpenOptions {
    File::options().append(true).mode(MODE).custom_flags(libc::O_NONBLOCK).clone()
}

fn cannot_open(file: &Path, error: &io::Error) -> io::Error {
    const FIX: &str = "set audit.path to a file in a folder that exists, and in which kafgate's user may write";
    io::Error::other(format!("cannot open the audit trail {}: {error}; {FIX}", file.display()))
}

fn last_byte(file: &Path) -> Option<u8> {
    let (mut byte, last) = ([0], fs::metadata(file).ok()?.len().checked_sub(1)?);
    File::open(file).ok()?.read_exact_at(&mut byte, last).ok().map(|()| byte[0])
}

/// The length up to the last line end.
fn whole_lines(bytes: &[u8]) -> Option<usize> {
    bytes.iter().rposition(|&byte| byte == b'\n').map(|end| end + 1)
}

/// As many as fit in `most` bytes, or else one.
fn first_lines(lines: &[u8], most: usize) -> &[u8] {
    let first = || lines.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(lines);
    whole_lines(&lines[..most.min(lines.len())]).map_or_else(first, |length| &lines[..length])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_ends_with_a_line_even_one_that_is_too_long() {
        let lengths = [1, 3, 6, 7, usize::MAX].map(|most| first_lines(b"ab\ncde\nf\n", most).len());
        assert_eq!(lengths, [3, 3, 3, 7, 9]);
    }
}
