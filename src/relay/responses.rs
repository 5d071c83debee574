//! From broker to client: responses are paired with their requests, and their addresses replaced.

use super::{Answered, Context, Event, Fault, Owed, PASSTHROUGH_RUN, Purpose, Relay, Step, Stop, login};
use crate::addr::{AdvertisedAddr, NodeId};
use crate::routing::{ClusterMap, Extent};
use crate::wire::addresses::Addresses;
use crate::wire::api::{self, Api};
use crate::wire::hints::Hints;
use crate::wire::{Cursor, Foreign, Layout, Walked, Walker, WireError, sasl, versions};

/// A response up to this size is held whole, so its leader hints can be rewritten and not just removed. It fits a
/// leader change of 1,000 partitions, and is too small to be worth streaming.
pub(super) const HELD_WHOLE: usize = 64 << 10;
/// With less than this missing, it is cheaper to wait for a response than to pass it on in parts.
const WORTH_STREAMING: usize = 32 << 10;
/// Java's producer has up to five requests in flight.
const USUAL_DEPTH: usize = 8;
/// Memory that a turn may use without asking the budget. What is left at its end is counted.
const FREE_IN_A_TURN: usize = 512 << 10;
/// What an address costs while it is rewritten, beyond its own bytes: its place in two lists, and its endpoint twice.
const COST_OF_ADDRESS: usize = 256;
/// The length and the correlation id.
const HEAD: usize = 8;

/// What the broker's next bytes are.
pub(super) enum Awaiting {
    Frame,
    /// The rest of a response whose front was replaced.
    Rest(usize),
    Body {
        walker: Box<Walker>,
        layout: Layout,
        left: usize,
    },
    Hints {
        layout: Layout,
        size: usize,
    },
}

impl Relay {
    /// Judges the broker's next bytes.
    pub fn on_response(&mut self, input: &[u8], context: &mut impl Context) -> Result<Step, Fault> {
        if self.purpose == Purpose::Passthrough {
            return Ok(Step::Pass(PASSTHROUGH_RUN));
        }
        let limit = context.limits().held_response_size;
        match self.go_on(input, context) {
            Ok(Step::Replace(held, _)) | Err(Stop::Wire(WireError::Incomplete(held))) if held > limit => {
                Err(Fault::HeldResponseTooLarge(limit))
            }
            Ok(step) => Ok(step),
            Err(Stop::Wire(WireError::Incomplete(size))) => {
                // Buffers double.
                self.reserve(size.next_power_of_two(), context).map(|()| Step::Need(size))
            }
            Err(Stop::Wire(malformed)) => Err(Fault::MalformedResponse(malformed)),
            Err(Stop::Fault(fault)) => Err(fault),
        }
    }

    fn judge_response(&mut self, input: &[u8], context: &mut impl Context) -> Result<Step, Stop> {
        let length = *input.first_chunk().ok_or(WireError::Incomplete(4))?;
        if self.answered == Answered::Nothing
            && let Some(spoken) = Foreign::recognise(length)
        {
            return Err(Fault::BrokerSpeaks(spoken).into());
        }
        let size = 4 + usize::try_from(i32::from_be_bytes(length))
            .map_err(|_| WireError::Malformed("its length is negative"))?;

        let oldest = self.owed.front().copied();
        let step = if let Some(Owed { correlation_id: None, .. }) = oldest {
            self.judge_token_reply(false, size - 4, size, context)?
        } else {
            let mut head = Cursor::new(input, size, false);
            head.skip(4)?;
            let correlation_id = head.i32()?;
            match (oldest, self.unacknowledged) {
                (Some(owed), _) if owed.correlation_id == Some(correlation_id) => {
                    self.judge_body(owed.api, input, size, context)?
                }
                (_, Some(produce)) => return self.judge_unasked(produce, input, size, context),
                _ => return Err(Fault::UnexpectedResponse(correlation_id).into()),
            }
        };
        if let Some(Owed { api, asked_at, .. }) = self.owed.pop_front() {
            if login::is_part(api) {
                self.answered = self.answered.max(Answered::Login);
            } else {
                (self.answered, self.failed_login) = (Answered::Request, None);
            }
            self.writes.on_response();
            context.note(Event::Response { key: api.key, asked_at });
        }
        if self.owed.is_empty() {
            // A deep pipeline must not leave its memory with an idle session.
            self.owed.shrink_to(USUAL_DEPTH);
        }
        Ok(step)
    }

    /// Passes a response to an acks=0 Produce, but only one that is certainly that: anything else may hold addresses.
    fn judge_unasked(
        &mut self,
        produce: Api,
        input: &[u8],
        size: usize,
        context: &mut impl Context,
    ) -> Result<Step, Stop> {
        let frame = hold(input, size, context)?;
        let walked = Walker::new(produce).walk(frame, size, |_| {})?;
        if Layout::of(produce) == Layout::ErrorsOnly
            && walked != Walked::Done(size - usize::from(produce.is_flexible()))
        {
            return Err(WireError::Malformed("no request awaits it").into());
        }
        self.judge_body(produce, input, size, context)
    }

    fn judge_body(&mut self, api: Api, input: &[u8], size: usize, context: &mut impl Context) -> Result<Step, Stop> {
        match (api.key, Layout::of(api)) {
            (api::API_VERSIONS, _) => {
                let mut frame =
                    versions::capped(hold(input, size, context)?, api.version, &context.apis_not_offered())?;
                if let Some(id) = context.id_for_probe().filter(|_| api.version == 0) {
                    versions::mark(&mut frame, id);
                }
                Ok(Step::Replace(size, frame))
            }
            (api::SASL_HANDSHAKE, _) if self.purpose == Purpose::ProxyLoggedIn => {
                Ok(Step::Replace(size, sasl::no_login_wanted(&hold(input, size, context)?[4..HEAD])))
            }
            (api::SASL_HANDSHAKE, _) => {
                // Held whole, so that a refusal can follow it.
                let error = body(api, hold(input, size, context)?, size)?.i16()?;
                self.judge_handshake_reply(error)?;
                Ok(Step::Pass(size))
            }
            (api::SASL_AUTHENTICATE, _) if self.login.unanswered_token().is_some() => {
                let mut reply = body(api, hold(input, size, context)?, size)?;
                let (error, _message, token_size) = (reply.i16()?, reply.text()?, reply.count()?);
                Ok(self.judge_token_reply(error != 0, token_size, size, context)?)
            }
            (_, Layout::Unread) => Ok(Step::Pass(size)),
            (_, Layout::AddressesInFront) => self.rewrite_front(api, input, size, context),
            (_, layout) if size <= HELD_WHOLE.min(context.limits().held_response_size) => {
                let is_far_from_whole = size >= input.len() + WORTH_STREAMING;
                if is_far_from_whole && Walker::new(api).walk(input, size, |_| {}) == Ok(Walked::NoRoomForHints) {
                    return Ok(Step::Pass(size));
                }
                self.rewrite_whole(api, layout, hold(input, size, context)?, context)
            }
            (_, layout) => {
                self.awaiting = Awaiting::Body { walker: Box::new(Walker::new(api)), layout, left: size };
                self.go_on(input, context)
            }
        }
    }

    /// Holds a response only as far as its last address: Metadata's topics stream.
    fn rewrite_front(&mut self, api: Api, input: &[u8], size: usize, context: &mut impl Context) -> Result<Step, Stop> {
        let mut cursor = body(api, input, size)?;
        let addresses = Addresses::in_front(api, &mut cursor).map_err(|error| match error {
            // Each attempt starts again from the first address, so a long list gets few of them.
            WireError::Incomplete(need) if need > HELD_WHOLE => {
                let most = size.min(context.limits().held_response_size);
                WireError::Incomplete(need.next_power_of_two().min(most).max(need))
            }
            other => other,
        })?;
        let extent = if api.key == api::METADATA { Extent::Whole } else { Extent::Part };
        let endpoint = self.observe(&addresses, cursor.position(), extent, context)?;
        let mut front = addresses.rewrite(&input[..cursor.position()], endpoint);
        set_length(&mut front, cursor.left())?;
        if cursor.left() > 0 {
            self.awaiting = Awaiting::Rest(cursor.left());
        }
        Ok(Step::Replace(cursor.position(), front))
    }

    /// Starts on a response, or goes on with one that is too large to hold.
    fn go_on(&mut self, input: &[u8], context: &mut impl Context) -> Result<Step, Stop> {
        let (step, next) = match self.awaiting {
            Awaiting::Frame => return self.judge_response(input, context),
            Awaiting::Rest(size) => (Step::Pass(size), Awaiting::Frame),
            Awaiting::Body { ref mut walker, layout, ref mut left } => {
                match walker.walk(input, *left, |code| context.note(Event::ProduceError { code })) {
                    Ok(Walked::Paused(0)) => return Err(WireError::Incomplete(input.len() + 1).into()),
                    Ok(Walked::Paused(at)) if at < *left => {
                        *left -= at;
                        return Ok(Step::Pass(at));
                    }
                    Ok(Walked::NoRoomForHints) => (Step::Pass(*left), Awaiting::Frame),
                    _ if layout == Layout::ErrorsOnly => (Step::Pass(*left), Awaiting::Frame),
                    Ok(Walked::Done(at)) if at < *left => {
                        (Step::Pass(at), Awaiting::Hints { layout, size: *left - at })
                    }
                    Ok(_) => return Err(WireError::Malformed("it ends before its last field").into()),
                    Err(error) => return Err(error.into()),
                }
            }
            Awaiting::Hints { layout, size } => match Hints::read(layout, hold(input, size, context)?)? {
                None => (Step::Pass(size), Awaiting::Frame),
                Some(hints) => {
                    _ = self.observe(&hints.addresses, size, Extent::Part, context)?;
                    (Step::Replace(size, hints.blanked()?), Awaiting::Frame)
                }
            },
        };
        self.awaiting = next;
        Ok(step)
    }

    fn rewrite_whole(&self, api: Api, layout: Layout, frame: &[u8], context: &mut impl Context) -> Result<Step, Stop> {
        let walked = Walker::new(api).walk(frame, frame.len(), |code| context.note(Event::ProduceError { code }));
        if layout == Layout::ErrorsOnly {
            return Ok(Step::Pass(frame.len()));
        }
        let (Walked::Done(tail) | Walked::Paused(tail)) = walked? else { return Ok(Step::Pass(frame.len())) };
        let Some(hints) = Hints::read(layout, &frame[tail..])? else { return Ok(Step::Pass(frame.len())) };
        let endpoint = self.observe(&hints.addresses, frame.len(), Extent::Part, context)?;
        let mut rewritten = [&frame[..tail], &hints.rewritten(endpoint)].concat();
        set_length(&mut rewritten, 0)?;
        Ok(Step::Replace(frame.len(), rewritten))
    }

    /// `size` is that of the bytes around the addresses, which are about to be copied.
    fn observe<'c, C: Context>(
        &self,
        addresses: &Addresses<'_>,
        size: usize,
        extent: Extent,
        context: &'c mut C,
    ) -> Result<impl Fn(NodeId) -> AdvertisedAddr + use<'c, C>, Fault> {
        self.reserve(3 * size + COST_OF_ADDRESS * addresses.fields.len(), context)?;
        let map = ClusterMap {
            cluster_id: addresses.cluster_id.map(|id| String::from_utf8_lossy(id).into_owned()),
            brokers: addresses.fields.iter().filter_map(|field| Some((field.node, field.real()?))).collect(),
        };
        Ok(context.observe(map, extent)?)
    }

    /// Asks for `bytes` more. Waiting instead could leave every session with half a response.
    fn reserve(&self, bytes: usize, context: &mut impl Context) -> Result<(), Fault> {
        if bytes <= FREE_IN_A_TURN || context.may_hold(self.queue_size() + bytes) {
            Ok(())
        } else {
            Err(Fault::NoMemory(bytes))
        }
    }
}

/// The first `size` bytes. The limit applies even if they came in one read, so the outcome is not left to chance.
fn hold<'a>(input: &'a [u8], size: usize, context: &impl Context) -> Result<&'a [u8], WireError> {
    input.get(..size).filter(|_| size <= context.limits().held_response_size).ok_or(WireError::Incomplete(size))
}

/// A cursor just past the response's header.
fn body(api: Api, input: &[u8], size: usize) -> Result<Cursor<'_>, WireError> {
    let mut cursor = Cursor::new(input, size, api.is_flexible());
    cursor.skip(HEAD)?;
    cursor.tags()?;
    Ok(cursor)
}

/// Writes the length of a frame that starts with `front` and has `rest` more bytes.
fn set_length(front: &mut [u8], rest: usize) -> Result<(), WireError> {
    let length = i32::try_from(front.len() - 4 + rest).map_err(|_| WireError::Malformed("it would pass 2 GiB"))?;
    front[..4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
