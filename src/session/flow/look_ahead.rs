//! Shows the judge the headers that lie between a response's records, while all of it is still in the socket. The whole
//! response can then go in one splice, and no record is copied.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::net::TcpStream;

use super::{Flow, Verdict};
use crate::net::{Pipe, sys};
use crate::relay::{Fault, Step};

/// The headers of some twenty partitions without records.
pub(super) const GLANCE: usize = 1 << 10;
/// No address fits in so few bytes.
pub(super) const PLAIN_TAIL: usize = 8;

/// Linux can peek at an offset since 6.9.
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_possible() -> bool {
    !IS_REFUSED.load(Relaxed)
}

impl Flow {
    /// The buffer must be empty, so that the socket starts with the cleared bytes. It goes on while runs are long.
    pub(super) fn look_ahead(
        &mut self,
        source: &TcpStream,
        judge: &mut impl FnMut(&[u8]) -> Verdict,
    ) -> Result<(), Fault> {
        let (mut glance, mut outcome) = ([0; GLANCE], Ok(()));
        while self.frame_rest > 0 && self.cleared < Pipe::SIZE && self.has_long_runs() {
            if sys::set_peek_offset(source, Some(self.cleared)).is_err() {
                IS_REFUSED.store(true, Relaxed);
                break;
            }
            // The judge changes a tail only when it sees all of it, and these bytes cannot be changed.
            let most = if self.frame_rest <= PLAIN_TAIL { self.frame_rest } else { GLANCE.min(self.frame_rest - 1) };
            let Some(seen) = sys::peek(source, &mut glance[..most]).filter(|seen| *seen > 0) else { break };
            match judge(&glance[..seen]) {
                Ok((Step::Pass(count), rest)) => {
                    (self.cleared, self.frame_rest, self.need) = (self.cleared + count, rest, 0);
                    self.note_look(count, seen);
                }
                stopped => {
                    outcome = stopped.map(drop);
                    break;
                }
            }
        }
        let _ = sys::set_peek_offset(source, None);
        outcome
    }
}
