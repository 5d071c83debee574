//! Shows the judge the headers that lie between a response's records, while all of it is still in the socket. The whole
//! response can then go in one splice. Long runs of records are stepped over, and short ones are cheaper to copy.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::net::TcpStream;

use super::{Flow, Stop, Verdict};
use crate::net::{Buffer, Pipe, sys};
use crate::relay::Step;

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
    ) -> Result<(), Stop> {
        let outcome = self.judge_in_socket(source, judge);
        let _ = sys::set_peek_offset(source, None);
        if outcome.is_err() {
            // They may end an earlier response, and only what is in the buffer passes after a stop.
            let _ = self.buffer.append_with(self.cleared, |room| source.try_read(room));
        }
        outcome
    }

    fn judge_in_socket(&mut self, source: &TcpStream, judge: &mut impl FnMut(&[u8]) -> Verdict) -> Result<(), Stop> {
        let mut window = Buffer::default();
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
            window.append_with(most, |room| sys::peek(source, room)).map_err(|error| Stop::SourceEnded(Some(error)))?;
            if window.is_empty() {
                break;
            }
            let (Step::Pass(count), rest) = judge(window.bytes()).map_err(Stop::Fault)? else { break };
            (self.cleared, self.frame_rest, self.need) = (self.cleared + count, rest, 0);
            self.note_look(count, window.len());
            if window.len() < most {
                break;
            }
        }
        Ok(())
    }
}
