//! Turns a fuzzer's bytes into decisions. When they run out, every decision is the first.

use super::frame::sized;

pub struct Choices<'a>(pub &'a [u8]);

impl<'a> Choices<'a> {
    pub fn byte(&mut self) -> usize {
        self.take(1).first().copied().unwrap_or(0).into()
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.byte() % options.len()]
    }

    pub fn take(&mut self, count: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(count.min(self.0.len()));
        taken
    }

    /// Starting from a valid frame gets a fuzzer deep into a parser at once. Half are left as they are.
    pub fn damage(&mut self, frame: &[u8]) -> Vec<u8> {
        let mut damaged = frame.to_vec();
        for _ in 0..self.pick(&[0, 0, 0, 1, 2, 4]) {
            // Addresses stand at either end of a frame.
            let offset = self.byte() % (damaged.len() + 1);
            let at = self.pick(&[offset, damaged.len() - offset]);
            let end = damaged.len().min(at + self.pick(&[0, 1, 1, 1, 2, 4, 30, 1000]));
            let inserted = self.pick(&[1, 1, 1, 0, 2, 4, 5, 60]);
            damaged.splice(at..end, self.take(inserted).iter().copied());
        }
        let fix_length = damaged != frame && self.pick(&[true, true, true, false]);
        if fix_length { sized(damaged.get(4..).unwrap_or_default()) } else { damaged }
    }
}
