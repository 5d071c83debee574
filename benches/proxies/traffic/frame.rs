//! Checking frames that were encoded beforehand.

use bytes::{Buf, Bytes};

use crate::Result;

/// Where the correlation id is in a frame.
pub const REQUEST_ID_AT: usize = 8;
pub const RESPONSE_ID_AT: usize = 4;

/// Moves bytes from `input` until `head` has `wanted` of them, and says whether it has.
pub fn gather(head: &mut Vec<u8>, wanted: usize, input: &mut &[u8]) -> bool {
    let taken = wanted.saturating_sub(head.len()).min(input.len());
    head.extend_from_slice(&input[..taken]);
    input.advance(taken);
    head.len() >= wanted
}

/// Compares one arriving frame with the frame that should arrive.
///
/// Records are random, so the two ends of each read show any loss or shift. Comparing every byte
/// would take a fifth of the load's core, and is done for a session's first two frames and then one in 16.
pub struct Check {
    remaining: Bytes,
    whole: bool,
}

impl Check {
    const WHOLE_EVERY: i32 = 16;
    const END: usize = 256;

    /// `head` is the start of the frame, past its correlation id; `number` counts the session's frames from 0.
    pub fn begin(head: &[u8], expected: &Bytes, id_at: usize, number: i32) -> Result<Self> {
        if head[..id_at] != expected[..id_at] || head[id_at + 4..] != expected[id_at + 4..head.len()] {
            return Err(format!("a frame starts {head:02x?}, not {:02x?}", &expected[..head.len()]).into());
        }
        Ok(Self { remaining: expected.slice(head.len()..), whole: number < 2 || number % Self::WHOLE_EVERY == 0 })
    }

    /// Passes over bytes in the middle of a frame that is not compared whole, and says whether it did.
    pub fn skip(&mut self, count: usize) -> bool {
        let skips = !self.whole && count < self.remaining.len();
        if skips {
            self.remaining.advance(count);
        }
        skips
    }

    /// Takes this frame's share of `input`, and says whether the frame is complete.
    pub fn advance(&mut self, input: &mut &[u8]) -> Result<bool> {
        let taken = self.remaining.len().min(input.len());
        let (got, expected) = (&input[..taken], &self.remaining[..taken]);
        let same = match taken.checked_sub(Self::END) {
            Some(tail) if !self.whole => got[..Self::END] == expected[..Self::END] && got[tail..] == expected[tail..],
            _ => got == expected,
        };
        if !same {
            return Err(format!("a frame was altered within {} bytes of its end", self.remaining.len()).into());
        }
        input.advance(taken);
        self.remaining.advance(taken);
        Ok(self.remaining.is_empty())
    }
}
