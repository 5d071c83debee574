//! The front of a request. The rest is never read.

use super::api::{self, Api};
use super::{Cursor, WireError};

/// Where the API version stands in a request frame.
pub const VERSION_OFFSET: usize = 6;

pub struct RequestHead<'a> {
    pub api: Api,
    pub correlation_id: i32,
    after_correlation_id: Cursor<'a>,
}

impl<'a> RequestHead<'a> {
    /// `input` starts at the length of a frame that is `frame_size` long in all.
    pub fn read(input: &'a [u8], frame_size: usize) -> Result<Self, WireError> {
        let mut cursor = Cursor::new(input, frame_size, false);
        cursor.skip(4)?;
        let api = Api { key: cursor.i16()?, version: cursor.i16()? };
        Ok(Self { api, correlation_id: cursor.i32()?, after_correlation_id: cursor })
    }

    pub fn client_id(&self) -> Result<&'a [u8], WireError> {
        self.after_correlation_id.clone().text()
    }

    /// Only for the APIs that [`Api::is_flexible`] knows.
    pub fn body(&self) -> Result<Cursor<'a>, WireError> {
        let mut cursor = self.after_correlation_id.clone();
        // The client id has a fixed-size length even in flexible headers.
        cursor.text()?;
        cursor.flexible = self.api.is_flexible();
        cursor.tags()?;
        Ok(cursor)
    }

    /// False only for a Produce with acks=0.
    pub fn expects_response(&self) -> Result<bool, WireError> {
        if self.api.key != api::PRODUCE {
            return Ok(true);
        }
        let mut body = self.body()?;
        if self.api.version >= 3 {
            let _transactional_id = body.text()?;
        }
        Ok(body.i16()? != 0)
    }

    /// The client's name and version, which ApiVersions carries from v3.
    pub fn software(&self) -> Result<Option<[&'a [u8]; 2]>, WireError> {
        if self.api.key != api::API_VERSIONS || self.api.version < 3 {
            return Ok(None);
        }
        let mut body = self.body()?;
        Ok(Some([body.text()?, body.text()?]))
    }
}
