//! `[admin]`, `[log]`, `[audit]`, `[limits]` and `[drain]`.

use std::time::Duration;

use tracing::Level;

use super::table::Table;
use crate::config::keys::{admin, audit, drain, limits, log};
use crate::config::values::{self, YEAR, address, choice, duration};
use crate::config::{Admin, AuditPath, Drain, Limits, Log, LogFormat};

pub fn admin(table: &Table) -> Option<Admin> {
    let token = table.secret([admin::token_file, admin::token_env]);
    let listen =
        table.get(admin::listen, |text| if values::is_off(text) { Ok(None) } else { address::listen(text).map(Some) });
    let listen = if table.has(admin::listen) { listen??.or(Admin::DEFAULT_LISTEN) } else { Admin::DEFAULT_LISTEN };
    Some(Admin { listen, token })
}

pub fn log(table: &Table) -> Log {
    let formats = [("text", LogFormat::Text), ("json", LogFormat::Json)];
    let levels = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
        ("trace", Level::TRACE),
    ];
    Log {
        format: table.get(log::format, choice(&formats)).unwrap_or(LogFormat::Text),
        level: table.get(log::level, choice(&levels)).unwrap_or(Level::INFO),
    }
}

pub fn audit(top: &Table) -> Option<AuditPath> {
    let table = top.table(audit::TABLE)?;
    table.require(audit::path, "name a file, or write \"-\" for standard output");
    match table.get(audit::path, values::text)?.as_str() {
        "-" | "/dev/stdout" => Some(AuditPath::StandardOutput),
        text if values::is_off(text) => None,
        _ => table.path(audit::path).map(AuditPath::File),
    }
}

pub fn limits(table: &Table) -> Limits {
    let default = Limits::default();
    let number = |key| table.get(key, values::sessions);
    Limits {
        sessions: number(limits::sessions),
        sessions_per_client: number(limits::sessions_per_client),
        memory: table.get(limits::memory, values::memory),
        request_size: table.get(limits::request_size, values::size).unwrap_or(default.request_size),
        requests_in_flight: number(limits::requests_in_flight).unwrap_or(default.requests_in_flight),
        held_response_size: table.get(limits::held_response_size, values::size).unwrap_or(default.held_response_size),
        first_request_timeout: table
            .get(limits::first_request_timeout, values::timeout)
            .unwrap_or(default.first_request_timeout),
        handshake_timeout: table.get(limits::handshake_timeout, values::timeout).unwrap_or(default.handshake_timeout),
    }
}

pub fn drain(table: &Table) -> Drain {
    let default = Drain::default();
    let time = |key| table.get(key, duration(Duration::ZERO..=YEAR));
    let deadline = time(drain::deadline).unwrap_or(default.deadline);
    let spread = time(drain::spread).unwrap_or(default.spread.min(deadline / 2));
    if spread > deadline && !table.is_invalid(drain::deadline) {
        let problem = format!("`spread` is longer than the deadline of {}", humantime::format_duration(deadline));
        table.fault(
            drain::spread,
            problem,
            "shorten it or raise `deadline`, or the last sessions would be cut before their turn",
        );
    }
    Drain { delay: time(drain::delay).unwrap_or(default.delay), spread, deadline }
}
