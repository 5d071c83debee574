//! Calls of Kafka's own tools, which `doctor` and `compare` print as fixes.

use std::path::PathBuf;

use super::properties::Properties;
use crate::addr::RealAddr;
use crate::shell;

/// Reaches the cluster as `client` does, if its file is one that Java reads. `arguments` are quoted already.
pub fn kafka_tool(tool: &str, seed: &RealAddr, client: Option<&(PathBuf, Properties)>, arguments: &str) -> String {
    let java = client.filter(|(_, properties)| properties.is_java());
    let config = java.map(|(path, _)| format!(" --command-config {}", shell::word(path.display())));
    format!("{tool}.sh --bootstrap-server {}{} {arguments}", shell::word(seed), config.unwrap_or_default())
}
