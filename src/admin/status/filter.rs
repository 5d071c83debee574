//! Which sessions to show, and in what order. The query of `/status` and the flags of `kafgate status` are one thing.

use serde::Serialize;
use strum::VariantNames;

use super::order::Order;
use crate::addr::NodeId;
use crate::admin::query::{BadQuery, Query};
use crate::admin::selection::Selection;
use crate::session::SessionStatus;

#[derive(Debug, Serialize, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    #[command(flatten)]
    #[serde(flatten)]
    pub selection: Selection,
    /// Only this broker
    #[arg(long, value_name = "ID")]
    pub broker: Option<i32>,
    /// Only client ids that contain this, in any case
    #[arg(long, value_name = "TEXT")]
    pub client_id: Option<String>,
    /// Only the session with this name in a broker's log, such as 10.1.0.7:9092-10.0.0.5:57818-0-12
    #[arg(long, value_name = "NAME")]
    pub connection: Option<String>,
    /// Only sessions that reach their broker from this source port
    #[arg(long, value_name = "PORT")]
    pub upstream_port: Option<u16>,
    /// Only sessions that have each of these words, in an address, a name or the oldest request
    #[arg(long, value_name = "WORDS")]
    pub search: Option<String>,
    /// The order of sessions [default: age]
    #[arg(long, value_name = "KEY")]
    pub sort: Option<Order>,
    /// Reverse that order
    #[arg(long)]
    pub reverse: bool,
    /// Show no more sessions than this [default: all]
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<usize>,
    #[arg(skip)]
    pub offset: Option<usize>,
}

impl Filter {
    pub(in crate::admin) fn of(mut query: Query) -> Result<Self, BadQuery> {
        let filter = Self {
            selection: Selection::take(&mut query)?,
            broker: query.parsed("broker", "a broker's id, such as 2")?,
            client_id: query.text("client_id")?,
            connection: query.text("connection")?,
            upstream_port: query.parsed("upstream_port", "a port, up to 65535")?,
            search: query.text("search")?,
            sort: query.parsed("sort", &format!("one of {}", Order::VARIANTS.join(", ")))?,
            reverse: query.parsed("reverse", "true or false")?.unwrap_or(false),
            limit: query.parsed("limit", "a number of sessions")?,
            offset: query.parsed("offset", "a number of sessions")?,
        };
        query.finish().map(|()| filter)
    }

    pub fn wants_broker(&self, id: Option<NodeId>) -> bool {
        self.broker.is_none_or(|wanted| id == Some(NodeId(wanted)))
    }

    /// Takes the matching sessions oldest first, and gives the part of them that was asked for.
    pub(super) fn page<'a>(&self, mut sessions: Vec<&'a SessionStatus>) -> impl Iterator<Item = &'a SessionStatus> {
        self.sort.unwrap_or(Order::Age).sort(&mut sessions);
        if self.reverse {
            sessions.reverse();
        }
        sessions.into_iter().skip(self.offset.unwrap_or(0)).take(self.limit.unwrap_or(usize::MAX))
    }
}
