//! ApiVersions: clients are offered no version whose addresses kafgate could not find, and no denied API.

use super::api::{self, Api};
use super::cursor::put_varint;
use super::{Cursor, WireError};

const UNSUPPORTED_VERSION: i16 = 35;
/// What brokers' logs and quotas call kafgate's own requests.
pub const CLIENT_ID: &str = "kafgate";
/// "KG". No API has this key.
const MARK: i16 = 0x4b47;

/// Asked in place of an ApiVersions newer than kafgate knows, so that the broker itself refuses it. Before a
/// login a broker answers ApiVersions successfully only once, and that answer must be kept for the retry.
pub const VERSION_NO_BROKER_KNOWS: i16 = i16::MAX;

/// The whole response `frame`, with the maximum of each API that kafgate reads lowered to what it understands, and
/// without the `denied` ones.
pub fn capped(frame: &[u8], version: i16, denied: &[i16]) -> Result<Vec<u8>, WireError> {
    let asked = Api { key: api::API_VERSIONS, version };
    let mut cursor = Cursor::new(frame, frame.len(), false);
    cursor.skip(4)?;
    let correlation_id = cursor.i32()?;
    if cursor.i16()? == UNSUPPORTED_VERSION {
        // This body is v0. Clients that cannot read it retry at v0, so one that does not parse does no harm.
        return Ok(limit_list(frame, cursor, &[]).unwrap_or_else(|_| frame.to_vec()));
    }
    if !asked.is_understood() {
        return Ok(refusal(correlation_id));
    }
    cursor.flexible = asked.is_flexible();
    limit_list(frame, cursor, denied)
}

/// Adds `id` to a v0 response, as one more API. Only kafgate's own probes get it, and find loops by it.
pub fn mark(frame: &mut Vec<u8>, id: u32) {
    const ENTRIES: usize = 14;
    let Some(&[.., a, b, c, d]) = frame.first_chunk::<ENTRIES>() else { return };
    let count = u32::from_be_bytes([a, b, c, d]).wrapping_add(1);
    frame.splice(ENTRIES..ENTRIES, MARK.to_be_bytes().into_iter().chain(id.to_be_bytes()));
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame[ENTRIES - 4..ENTRIES].copy_from_slice(&count.to_be_bytes());
}

/// The id in an API's key, minimum and maximum, if [`mark`] wrote them.
pub fn marked_id([key, high, low]: [i16; 3]) -> Option<u32> {
    (key == MARK).then_some(u32::from(high as u16) << 16 | u32::from(low as u16))
}

fn limit_list(frame: &[u8], mut list: Cursor<'_>, denied: &[i16]) -> Result<Vec<u8>, WireError> {
    let (count_at, count) = (list.position(), list.count()?);
    let (mut out, mut kept) = (frame[..list.position()].to_vec(), 0);
    let count_place = count_at..out.len();
    out.reserve(list.left());
    for _ in 0..count {
        let (key, minimum, maximum) = (list.i16()?, list.i16()?, list.i16()?);
        let tags_at = list.position();
        list.tags()?;
        if !denied.contains(&key) {
            let maximum = api::newest_version(key).map_or(maximum, |newest| maximum.min(newest));
            out.extend([key, minimum, maximum].map(i16::to_be_bytes).as_flattened());
            out.extend(&frame[tags_at..list.position()]);
            kept += 1;
        }
    }
    out.extend(&frame[list.position()..]);
    if kept < count {
        let mut count = Vec::new();
        if list.flexible {
            put_varint(&mut count, kept + 1)
        } else {
            count.extend((kept as i32).to_be_bytes())
        }
        out.splice(count_place, count);
        let length = out.len() as u32 - 4;
        out[..4].copy_from_slice(&length.to_be_bytes());
    }
    Ok(out)
}

fn refusal(correlation_id: i32) -> Vec<u8> {
    let newest = api::newest_version(api::API_VERSIONS).unwrap_or_default();
    let range = [api::API_VERSIONS, 0, newest].map(i16::to_be_bytes).concat();
    let body = [&correlation_id.to_be_bytes()[..], &UNSUPPORTED_VERSION.to_be_bytes(), &1i32.to_be_bytes(), &range];
    let body = body.concat();
    [&(body.len() as i32).to_be_bytes()[..], &body].concat()
}
