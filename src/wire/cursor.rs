//! The one bounds-checked reader of Kafka's primitive types.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// Not a fault: the reader needs at least this many bytes, counted from the start of its input.
    #[error("it is cut short")]
    Incomplete(usize),
    #[error("{0}")]
    Malformed(&'static str),
}

/// Reads within one frame, of which only the start may have arrived.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    input: &'a [u8],
    at: usize,
    frame_end: usize,
    /// Flexible versions have varint lengths and tagged fields.
    pub flexible: bool,
}

impl<'a> Cursor<'a> {
    /// `frame_end` counts from the start of `input`, and may lie before or beyond its end.
    pub fn new(input: &'a [u8], frame_end: usize, flexible: bool) -> Self {
        Self { input, at: 0, frame_end, flexible }
    }

    /// Lies beyond the input after a skip over bytes that have not arrived.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn left(&self) -> usize {
        self.frame_end - self.at
    }

    /// Moves on without looking, so the bytes need not have arrived.
    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<(), WireError> {
        if count > self.left() {
            return Err(WireError::Malformed("a field runs past the end of its frame"));
        }
        self.at += count;
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], WireError> {
        self.skip(count)?;
        self.input.get(self.at - count..self.at).ok_or(WireError::Incomplete(self.at))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        self.take(N)?.try_into().map_err(|_| WireError::Incomplete(self.at))
    }

    #[inline]
    pub fn i16(&mut self) -> Result<i16, WireError> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32, WireError> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u32, WireError> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| WireError::Malformed("a varint is too large"));
            }
        }
        Err(WireError::Malformed("a varint is too long"))
    }

    /// The length of a string; null counts as empty.
    #[inline]
    pub fn text_length(&mut self) -> Result<usize, WireError> {
        if self.flexible { self.count() } else { Ok(self.i16()?.max(0) as usize) }
    }

    /// The length of an array or of a run of bytes; null counts as empty.
    #[inline(always)]
    pub fn count(&mut self) -> Result<usize, WireError> {
        Ok(if self.flexible { self.varint()?.saturating_sub(1) as usize } else { self.i32()?.max(0) as usize })
    }

    pub fn text(&mut self) -> Result<&'a [u8], WireError> {
        let length = self.text_length()?;
        self.take(length)
    }

    /// Reads past the tagged fields, in versions that have them.
    #[inline]
    pub fn tags(&mut self) -> Result<(), WireError> {
        if self.flexible {
            for _ in 0..self.varint()? {
                self.tagged_field()?;
            }
        }
        Ok(())
    }

    pub fn tagged_field(&mut self) -> Result<(u32, &'a [u8]), WireError> {
        let tag = self.varint()?;
        let size = self.varint()?;
        Ok((tag, self.take(size as usize)?))
    }
}

pub fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn varint_size(value: usize) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}
