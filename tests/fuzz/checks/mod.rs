//! What must hold for any input. The fuzz targets call these checks, and so does `cargo test`.

pub mod admission;
pub mod certificates;
pub mod config;
pub mod requests;
pub mod responses;
pub mod user_names;

mod choices;
#[allow(dead_code)]
#[path = "../../support/context.rs"]
mod context;
mod driver;
#[allow(dead_code)]
#[path = "../../support/frame.rs"]
mod frame;
#[allow(dead_code)]
#[path = "../../support/samples.rs"]
mod samples;
