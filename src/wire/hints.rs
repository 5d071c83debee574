//! The tail of a Produce, Fetch, ShareFetch or ShareAcknowledge response, where new leaders are named.

use super::addresses::Addresses;
use super::cursor::{put_varint, varint_size};
use super::{Cursor, Layout, WireError};
use crate::addr::{AdvertisedAddr, NodeId};

const HINTS_TAG: u32 = 0;
const EMPTY_ARRAY: &[u8] = &[1];
/// A size varint skips totals, so a filler needs a choice of tags of one, two and three bytes. Kafka gives out
/// tags from zero, so none of these will get a meaning.
const FILLER_TAGS: [u32; 6] = [127, 126, 16_383, 16_382, 2_097_151, 2_097_150];
/// Real responses have at most one.
const MOST_TAGS: u32 = 1000;

pub struct Hints<'a> {
    pub addresses: Addresses<'a>,
    layout: Layout,
    /// The NodeEndpoints array.
    list: &'a [u8],
    other_tags: Vec<(u32, &'a [u8])>,
    tail_size: usize,
}

impl<'a> Hints<'a> {
    /// Reads `tail`, which runs to the end of its frame. `None` if it names nobody.
    pub fn read(layout: Layout, tail: &'a [u8]) -> Result<Option<Self>, WireError> {
        if let (Layout::HintsInTag, [0]) | (Layout::HintsInArray, [1, 0]) = (layout, tail) {
            return Ok(None);
        }
        let mut cursor = Cursor::new(tail, tail.len(), true);
        let mut list = None;
        if layout == Layout::HintsInArray {
            Addresses::in_hints(&mut cursor)?;
            list = Some(&tail[..cursor.position()]);
        }
        let tag_count = cursor.varint()?;
        if tag_count > MOST_TAGS {
            return Err(WireError::Malformed("it has more than 1,000 tagged fields"));
        }
        let mut other_tags = Vec::new();
        for _ in 0..tag_count {
            match cursor.tagged_field()? {
                (HINTS_TAG, bytes) if layout == Layout::HintsInTag => {
                    if list.replace(bytes).is_some() {
                        return Err(WireError::Malformed("it has two lists of endpoints"));
                    }
                }
                other => other_tags.push(other),
            }
        }
        let list = list.unwrap_or(EMPTY_ARRAY);
        let mut in_list = Cursor::new(list, list.len(), true);
        let addresses = Addresses::in_hints(&mut in_list)?;
        // Spare bytes mean that the walk went astray, and an address may be among them.
        if cursor.left() + in_list.left() > 0 {
            return Err(WireError::Malformed("bytes follow its last field"));
        }
        Ok((!addresses.fields.is_empty()).then_some(Self {
            addresses,
            layout,
            list,
            other_tags,
            tail_size: tail.len(),
        }))
    }

    /// The tail with each address replaced.
    pub fn rewritten(&self, endpoint: impl Fn(NodeId) -> AdvertisedAddr) -> Vec<u8> {
        let list = self.addresses.rewrite(self.list, endpoint);
        match self.layout {
            Layout::HintsInArray => self.encode(&list, None),
            _ => self.encode(&[], Some((HINTS_TAG, &list))),
        }
    }

    /// A tail of the same size with no hints, for a frame whose length has gone out already. Clients skip the
    /// unknown tag that fills the gap, and ask for Metadata.
    pub fn blanked(&self) -> Result<Vec<u8>, WireError> {
        let array = if self.layout == Layout::HintsInArray { EMPTY_ARRAY } else { &[] };
        let gap = self.tail_size - self.encode(array, Some((0, &[]))).len() + 2;
        FILLER_TAGS
            .into_iter()
            .filter(|&tag| self.other_tags.iter().all(|&(taken, _)| taken != tag))
            .find_map(|tag| {
                let room = gap.checked_sub(varint_size(tag as usize))?;
                let size = (1..=5).filter_map(|width| room.checked_sub(width)).find(|&n| n + varint_size(n) == room)?;
                Some(self.encode(array, Some((tag, &vec![0; size]))))
            })
            .ok_or(WireError::Malformed("no tag is free to fill the place of its endpoints"))
    }

    fn encode(&self, array: &[u8], extra_tag: Option<(u32, &[u8])>) -> Vec<u8> {
        let mut tags = self.other_tags.clone();
        if let Some(extra) = extra_tag {
            tags.insert(tags.partition_point(|&(tag, _)| tag < extra.0), extra);
        }
        let mut out = array.to_vec();
        put_varint(&mut out, tags.len());
        for (tag, bytes) in tags {
            put_varint(&mut out, tag as usize);
            put_varint(&mut out, bytes.len());
            out.extend_from_slice(bytes);
        }
        out
    }
}
