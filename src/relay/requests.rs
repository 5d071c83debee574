//! From client to broker: each request's front is read, and the rest streams.

use super::{Context, Event, Fault, Owed, PASSTHROUGH_RUN, Purpose, Relay, Step, Stop};
use crate::wire::api::{self, Api};
use crate::wire::request::{RequestHead, VERSION_OFFSET};
use crate::wire::versions::VERSION_NO_BROKER_KNOWS;
use crate::wire::{Cursor, Foreign, WireError, sasl};

/// A client id and a transactional id of 32 KiB each, and as much again for tags.
const LONGEST_FRONT: usize = 128 << 10;
/// A queue this deep is part of a session's fixed cost.
const FREE_DEPTH: usize = 128;

impl Relay {
    /// Judges the client's next bytes.
    pub fn on_request(&mut self, input: &[u8], context: &mut impl Context) -> Result<Step, Fault> {
        if self.purpose == Purpose::Passthrough {
            return self.admit_client(context).map(|()| Step::Pass(PASSTHROUGH_RUN));
        }
        if self.request_rest > 0 {
            return Ok(Step::Pass(std::mem::take(&mut self.request_rest) as usize));
        }
        match self.judge_frame(input, context) {
            Ok(step) => Ok(step),
            Err(Stop::Wire(WireError::Incomplete(size))) if size <= LONGEST_FRONT => Ok(Step::Need(size)),
            Err(Stop::Wire(WireError::Incomplete(_))) => {
                Err(Fault::MalformedRequest(WireError::Malformed("its header is too long")))
            }
            Err(Stop::Wire(malformed)) => Err(Fault::MalformedRequest(malformed)),
            Err(Stop::Fault(fault)) => Err(fault),
        }
    }

    fn judge_frame(&mut self, input: &[u8], context: &mut impl Context) -> Result<Step, Stop> {
        if !self.closing && self.must_hold(context) {
            return Ok(Step::Hold);
        }
        let size = self.frame_size(input, context.limits().request_size)?;
        if self.login.awaited_token().is_some_and(|exchange| exchange.bare) {
            return self.judge_bare_token(input, size, context);
        }
        let head = RequestHead::read(input, size)?;
        if sasl::is_bare_ticket(&head) {
            return Err(Fault::LoginEndUnknown(
                "the client sent a Kerberos ticket with no SaslHandshake; set it to SASL v1",
            )
            .into());
        }
        if self.purpose == Purpose::ProxyLoggedIn && !self.closing && is_probe(&head)? {
            return self.judge_probe(&head, input, size, context);
        }
        self.admit_request(head.api, context)?;
        let expects_response = head.expects_response()?;
        if self.closing && expects_response {
            return Ok(Step::Drop(size));
        }
        if !self.seen_request || head.api.key == api::API_VERSIONS {
            introduce(&head, context)?;
        }
        if matches!(head.api.key, api::SASL_HANDSHAKE | api::SASL_AUTHENTICATE) {
            self.judge_sasl(&head, context)?;
        }

        self.seen_request = true;
        context.note(Event::Request { key: head.api.key });
        self.writes.on_request(head.api.key, expects_response, self.owed.len());
        if expects_response {
            self.owed.push_back(Owed {
                api: head.api,
                correlation_id: Some(head.correlation_id),
                asked_at: context.now(),
            });
        } else {
            self.unacknowledged = Some(head.api);
        }
        if head.api.is_understood() {
            return Ok(Step::Pass(size));
        }
        let front = [&input[..VERSION_OFFSET], &VERSION_NO_BROKER_KNOWS.to_be_bytes()].concat();
        self.request_rest = (size - front.len()) as u32;
        Ok(Step::Replace(front.len(), front))
    }

    fn must_hold(&self, context: &mut impl Context) -> bool {
        if self.owed.len() >= context.limits().requests_in_flight {
            context.note(Event::InFlightLimitReached);
            return true;
        }
        // A full queue moves to one of twice the size.
        let must_grow = self.owed.len() >= self.owed.capacity().max(FREE_DEPTH);
        if must_grow && !context.may_hold(3 * self.queue_size()) {
            return true;
        }
        self.login.awaits_reply() || (self.purpose == Purpose::Borrowed && self.owes_response())
    }

    /// With the four bytes of the length itself.
    fn frame_size(&self, input: &[u8], limit: usize) -> Result<usize, Stop> {
        let length = *input.first_chunk().ok_or(WireError::Incomplete(4))?;
        if !self.seen_request
            && let Some(spoken) = Foreign::recognise(length)
        {
            return Err(Fault::ClientSpeaks(spoken).into());
        }
        match usize::try_from(i32::from_be_bytes(length)) {
            Ok(size) if size <= limit => Ok(4 + size),
            Ok(size) => Err(Fault::RequestTooLarge { size, limit }.into()),
            Err(_) => Err(WireError::Malformed("its length is negative").into()),
        }
    }

    /// To a client that is lent a login this is a listener without SASL, and another kafgate must be told so.
    fn judge_probe(
        &mut self,
        head: &RequestHead<'_>,
        input: &[u8],
        size: usize,
        context: &mut impl Context,
    ) -> Result<Step, Stop> {
        self.admit_client(context)?;
        input.get(..size).ok_or(WireError::Incomplete(size))?;
        self.seen_request = true;
        self.owed.push_back(Owed { api: head.api, correlation_id: Some(head.correlation_id), asked_at: context.now() });
        Ok(Step::Replace(size, sasl::probe_stand_in(head.correlation_id)))
    }

    fn judge_bare_token(&mut self, input: &[u8], size: usize, context: &mut impl Context) -> Result<Step, Stop> {
        if self.closing {
            return Ok(Step::Drop(size));
        }
        let mut token = Cursor::new(input, size, false);
        token.skip(4)?;
        if self.judge_token(token, size - 4, None, context)? {
            let api = Api { key: api::SASL_AUTHENTICATE, version: 0 };
            self.owed.push_back(Owed { api, correlation_id: None, asked_at: context.now() });
        }
        Ok(Step::Pass(size))
    }
}

fn is_probe(head: &RequestHead<'_>) -> Result<bool, WireError> {
    Ok(head.api == Api { key: api::SASL_HANDSHAKE, version: 1 }
        && head.body()?.text()? == sasl::PROBE_MECHANISM.as_bytes())
}

/// Notes who the client says that it is. That is only for display, so what cannot be read is no fault.
fn introduce(head: &RequestHead<'_>, context: &mut impl Context) -> Result<(), Stop> {
    let client_id = head.client_id().map(|id| Some(Event::ClientId(id)));
    let software = if head.api.is_understood() { head.software() } else { Ok(None) };
    for said in [client_id, software.map(|software| software.map(Event::Software))] {
        match said {
            Ok(Some(event)) => context.note(event),
            Err(WireError::Incomplete(size)) if size <= LONGEST_FRONT => return Err(WireError::Incomplete(size).into()),
            _ => {}
        }
    }
    Ok(())
}
