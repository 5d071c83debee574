//! Taking DER apart and putting it together.

use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{self, Decode, Encode, Reader, SliceReader, Tag, TagNumber, Tagged};

/// What a SEQUENCE or a SET holds, in the order that it was written.
pub fn items(list: AnyRef<'_>, tag: Tag) -> Option<Vec<AnyRef<'_>>> {
    list.tag().assert_eq(tag).ok()?;
    let mut reader = SliceReader::new(list.value()).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode().ok())).collect()
}

pub fn fields(sequence: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    items(AnyRef::from_der(sequence).ok()?, Tag::Sequence)
}

pub fn tagged(tag: Tag, value: &[u8]) -> der::Result<Vec<u8>> {
    AnyRef::new(tag, value)?.to_der()
}

pub const fn explicit(number: u32) -> Tag {
    Tag::ContextSpecific { constructed: true, number: TagNumber(number) }
}
