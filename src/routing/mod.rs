//! Every routing decision. Nothing here does I/O or reads a clock.

mod address;
pub mod endpoints;
mod evidence;
mod layout;
mod learning;
mod map;
mod ports;
mod reassignment;
mod review;
mod router;
mod schedule;
mod snapshot;
mod table;
#[cfg(test)]
mod tests;
mod waiting;

pub use endpoints::Endpoint;
pub use evidence::{Failure, FailureKind, Outcome, Probe, Question, Report, Source, Target};
pub use layout::{KnownBroker, Layout};
pub use map::{ClusterMap, Extent, OtherCluster};
pub use reassignment::{Reassignment, reassignments};
pub use router::{Command, Event, Router};
pub use snapshot::{Broker, Probed, Route, Snapshot, State, Unroutable};
pub use waiting::{Decision, Refusal, Request};
