//! Shows the judge the headers that lie between a response's records, while all of it is still in the socket. The whole
//! response can then go in one splice. Long runs of records are stepped over, and short ones are cheaper to copy.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::net::TcpStream;

use super::{Flow, Verdict};
use crate::net::{Buffer, Pipe, sys};
use crate::relay::{Fault, Step};

/// The headers of some twenty partitions without records.
pub(super) const GLANCE: usize = 1 << 10;
/// How much to copy at once where runs are short. Half of this is no cheaper.
pub(super) const WINDOW: usize = 256 << 10;
/// No address fits in so few bytes.
pub(super) const PLAIN_TAIL: usize = 8;

/// Linux can peek at an offset since 6.9.
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_possible() -> bool {
    !IS_REFUSED.load(Relaxed)
}

impl Flow {
    /// The buffer must be empty, so that the socket starts with the cleared bytes.
    pub(super) fn look_ahead(
        &mut self,
        source: &TcpStream,
        judge: &mut impl FnMut(&[u8]) -> Verdict,
    ) -> Result<(), Fault> {
        let (mut window, mut outcome) = (Buffer::default(), Ok(()));
        while self.frame_rest > 0 && self.cleared < Pipe::SIZE {
            if sys::set_peek_offset(source, Some(self.cleared)).is_err() {
                IS_REFUSED.store(true, Relaxed);
                break;
            }
            // The judge changes a tail only when it sees all of it, and these bytes cannot be changed.
            let most = match self.frame_rest {
                rest @ ..=PLAIN_TAIL => rest,
                rest => (rest - 1).min(if self.has_long_runs() { GLANCE } else { WINDOW }),
            };
            window.consume(window.len());
            if window.append_with(most, |room| sys::peek(source, room).filter(|seen| *seen > 0).ok_or(())).is_err() {
                break;
            }
            match judge(window.bytes()) {
                Ok((Step::Pass(count), rest)) => {
                    (self.cleared, self.frame_rest, self.need) = (self.cleared + count, rest, 0);
                    self.note_look(count, window.len());
                }
                stopped => {
                    outcome = stopped.map(drop);
                    break;
                }
            }
            if window.len() < most {
                break;
            }
        }
        let _ = sys::set_peek_offset(source, None);
        outcome
    }
}
