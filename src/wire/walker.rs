//! Walks a response from its start to its leader hints, across any number of reads.
//!
//! Record bytes can look like anything, so only a forward walk finds the tail.

use super::api::Api;
use super::layout::{FETCH_PARTITION, Field, fields_before_hints};
use super::{Cursor, WireError};

/// The response, a topic, a partition, an array within it, and that array's tagged fields.
const DEEPEST: usize = 5;
/// What follows a fetch's last records at the least: no tags for their partition, their topic and the response.
const BARE_END: usize = 3;

#[derive(Debug)]
pub struct Walker {
    api: Api,
    levels: [Level; DEEPEST],
    depth: usize,
}

/// A struct that is being read, perhaps as one item of an array.
#[derive(Clone, Copy, Debug)]
struct Level {
    fields: &'static [Field],
    next: u32,
    items_after: u32,
}

impl Level {
    fn is_fetch_partition(self) -> bool {
        std::ptr::eq(self.fields, &FETCH_PARTITION)
    }
}

/// How far a walk got, counted from the start of its input. Skipped bytes need not have arrived yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walked {
    /// Go on with input that starts here.
    Paused(usize),
    /// The hints start here.
    Done(usize),
    /// The last records end so near to the frame's end that no hint fits after them. Those bytes are not read.
    NoRoomForHints,
}

impl Walker {
    /// A walker at the frame's length.
    pub fn new(api: Api) -> Self {
        let response = Level { fields: fields_before_hints(api.key), next: 0, items_after: 0 };
        Self { api, levels: [response; DEEPEST], depth: 0 }
    }

    /// Walks `input`, from whose start `frame_left` bytes of the frame remain.
    pub fn walk(
        &mut self,
        input: &[u8],
        frame_left: usize,
        mut on_produce_error: impl FnMut(i16),
    ) -> Result<Walked, WireError> {
        let mut cursor = Cursor::new(input, frame_left, self.api.is_flexible());
        let mut level = self.levels[self.depth];
        loop {
            let Some(field) = level.fields.get(level.next as usize) else {
                if level.items_after > 0 {
                    level = Level { next: 0, items_after: level.items_after - 1, ..level };
                    if level.is_fetch_partition() {
                        while level.items_after > 0 && self.skip_plain_partition(&mut cursor) {
                            level.items_after -= 1;
                        }
                    }
                } else if self.depth > 0 {
                    self.depth -= 1;
                    level = self.levels[self.depth];
                } else {
                    return Ok(Walked::Done(cursor.position()));
                }
                continue;
            };
            let field_start = cursor.position();
            match self.read(field, &mut cursor, &mut on_produce_error) {
                Ok(_) if cursor.left() == BARE_END && self.is_at_last_records(field, level) => {
                    return Ok(Walked::NoRoomForHints);
                }
                Ok((_, 0)) => level.next += 1,
                Ok((fields, items)) => {
                    self.levels[self.depth] = Level { next: level.next + 1, ..level };
                    self.depth += 1;
                    level = Level { fields, next: 0, items_after: items as u32 - 1 };
                }
                Err(WireError::Incomplete(_)) => {
                    self.levels[self.depth] = level;
                    return Ok(Walked::Paused(field_start));
                }
                Err(malformed) => return Err(malformed),
            }
        }
    }

    /// Passes a fetch's partition if it is all there, with no aborted transactions or tags. The compiler knows these
    /// fields, so this is nearly twice as fast as the general walk.
    #[inline(always)]
    fn skip_plain_partition(&self, cursor: &mut Cursor<'_>) -> bool {
        let mut ahead = cursor.clone();
        for field in &FETCH_PARTITION {
            let Ok((_, 0)) = self.read(field, &mut ahead, &mut |_| {}) else { return false };
        }
        *cursor = ahead;
        true
    }

    fn is_at_last_records(&self, field: &Field, level: Level) -> bool {
        let is_last = level.items_after == 0 && self.levels[..self.depth].iter().all(|outer| outer.items_after == 0);
        level.is_fetch_partition() && matches!(field, Field::Records) && is_last
    }

    /// Reads one field. For an array that is only its count, and the items are returned to be walked.
    #[inline(always)]
    fn read(
        &self,
        field: &'static Field,
        cursor: &mut Cursor<'_>,
        on_produce_error: &mut impl FnMut(i16),
    ) -> Result<(&'static [Field], usize), WireError> {
        let field = match *field {
            Field::Since(version, inner) if self.api.version >= version => inner,
            Field::Before(version, inner) if self.api.version < version => inner,
            _ => field,
        };
        let size = match *field {
            Field::Array(item) => return Ok((item, cursor.count()?)),
            Field::Tags if cursor.flexible => return Ok((&[Field::Tagged], cursor.varint()? as usize)),
            Field::Tags | Field::Since(..) | Field::Before(..) => 0,
            Field::Fixed(size) => size,
            Field::Text => cursor.text_length()?,
            Field::Records => cursor.count()?,
            Field::Tagged => {
                let _tag = cursor.varint()?;
                cursor.varint()? as usize
            }
            Field::ProduceError => {
                let code = cursor.i16()?;
                if code != 0 {
                    on_produce_error(code);
                }
                0
            }
        };
        cursor.skip(size)?;
        Ok((&[], 0))
    }
}
