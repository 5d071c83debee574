//! Finding and replacing broker addresses. Every other byte is copied as it is.

use std::ops::Range;

use super::api::{self, Api};
use super::cursor::put_varint;
use super::{Cursor, WireError};
use crate::addr::{AdvertisedAddr, HostPort, NodeId, RealAddr};

/// Far above any cluster or batch of groups. It bounds what a response can make kafgate allocate.
const MOST_ADDRESSES: usize = 100_000;
/// DNS allows 253.
const LONGEST_HOST: usize = 1024;

/// The addresses in some bytes of a response.
#[derive(Debug, Default)]
pub struct Addresses<'a> {
    pub fields: Vec<AddressField<'a>>,
    pub cluster_id: Option<&'a [u8]>,
    flexible: bool,
}

#[derive(Debug)]
pub struct AddressField<'a> {
    pub node: NodeId,
    host: &'a [u8],
    port: i32,
    /// The cluster remembers this broker, but it is not serving.
    fenced: bool,
    /// Of the host with its length, and the port.
    span: Range<usize>,
}

impl AddressField<'_> {
    /// `None` unless this is a serving broker at an address that can be dialled.
    pub fn real(&self) -> Option<RealAddr> {
        let port = u16::try_from(self.port).ok().filter(|&port| port > 0)?;
        let host = str::from_utf8(self.host).ok().filter(|host| (1..=LONGEST_HOST).contains(&host.len()))?;
        (!self.fenced && self.node.0 >= 0).then(|| RealAddr(HostPort::new(host, port)))
    }
}

impl<'a> Addresses<'a> {
    /// Reads a Metadata, FindCoordinator or DescribeCluster body as far as its last address and its cluster id.
    pub fn in_front(api: Api, body: &mut Cursor<'a>) -> Result<Self, WireError> {
        let mut found = Self { flexible: body.flexible, ..Self::default() };
        match api.key {
            api::METADATA => found.read_metadata(api.version, body)?,
            api::FIND_COORDINATOR => found.read_coordinators(api.version, body)?,
            _ => found.read_described_cluster(api.version, body)?,
        }
        found.cluster_id = found.cluster_id.filter(|id| !id.is_empty());
        Ok(found)
    }

    /// Reads a NodeEndpoints array.
    pub fn in_hints(list: &mut Cursor<'a>) -> Result<Self, WireError> {
        let mut found = Self { flexible: true, ..Self::default() };
        found.read_brokers(list, true, false)?;
        Ok(found)
    }

    /// `bytes`, which the cursor read from their start, with each address replaced.
    pub fn rewrite(&self, bytes: &[u8], endpoint: impl Fn(NodeId) -> AdvertisedAddr) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len() + 32 * self.fields.len());
        let mut copied = 0;
        for field in &self.fields {
            let AdvertisedAddr(HostPort { host, port }) = endpoint(field.node);
            out.extend_from_slice(&bytes[copied..field.span.start]);
            if self.flexible {
                put_varint(&mut out, host.len() + 1);
            } else {
                out.extend_from_slice(&(host.len() as i16).to_be_bytes());
            }
            out.extend_from_slice(host.as_bytes());
            out.extend_from_slice(&i32::from(port).to_be_bytes());
            copied = field.span.end;
        }
        out.extend_from_slice(&bytes[copied..]);
        out
    }

    fn read_metadata(&mut self, version: i16, body: &mut Cursor<'a>) -> Result<(), WireError> {
        if version >= 3 {
            let _throttle = body.i32()?;
        }
        self.read_brokers(body, version >= 1, false)?;
        if version >= 2 {
            self.cluster_id = Some(body.text()?);
        }
        Ok(())
    }

    fn read_described_cluster(&mut self, version: i16, body: &mut Cursor<'a>) -> Result<(), WireError> {
        let (_throttle, _error, _message) = (body.i32()?, body.i16()?, body.text()?);
        if version >= 1 {
            let _endpoint_type = body.take(1)?;
        }
        self.cluster_id = Some(body.text()?);
        let _controller = body.i32()?;
        self.read_brokers(body, true, version >= 2)
    }

    fn read_coordinators(&mut self, version: i16, body: &mut Cursor<'a>) -> Result<(), WireError> {
        if version >= 1 {
            let _throttle = body.i32()?;
        }
        if version >= 4 {
            for _ in 0..body.count()? {
                let _key = body.text()?;
                self.push(read_address(body)?)?;
                let (_error, _message) = (body.i16()?, body.text()?);
                body.tags()?;
            }
        } else {
            let _error = body.i16()?;
            if version >= 1 {
                let _message = body.text()?;
            }
            self.push(read_address(body)?)?;
        }
        Ok(())
    }

    fn read_brokers(&mut self, body: &mut Cursor<'a>, has_rack: bool, has_fenced: bool) -> Result<(), WireError> {
        for _ in 0..body.count()? {
            let mut field = read_address(body)?;
            if has_rack {
                body.text()?;
            }
            field.fenced = has_fenced && body.array()? != [0];
            body.tags()?;
            self.push(field)?;
        }
        Ok(())
    }

    fn push(&mut self, field: AddressField<'a>) -> Result<(), WireError> {
        if self.fields.len() == MOST_ADDRESSES {
            return Err(WireError::Malformed("it lists more than 100,000 addresses"));
        }
        // An entry with an error names no broker, and clients know it by exactly these values.
        let names_nobody = field.host.is_empty() && (field.node.0 < 0 || field.port <= 0);
        if !names_nobody {
            self.fields.push(field);
        }
        Ok(())
    }
}

fn read_address<'a>(body: &mut Cursor<'a>) -> Result<AddressField<'a>, WireError> {
    let node = NodeId(body.i32()?);
    let start = body.position();
    let (host, port) = (body.text()?, body.i32()?);
    Ok(AddressField { node, host, port, fenced: false, span: start..body.position() })
}
