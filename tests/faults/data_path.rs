//! Runs a test once with splice and once without.

use crate::support::{Cluster, Setup};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DataPath {
    Splice,
    Copy,
}

impl DataPath {
    pub fn setup(self, cluster: &Cluster) -> Setup {
        Setup::new(cluster).with(format!("splice = {}", self == Self::Splice))
    }
}

/// Makes two tests of each named function, which takes a [`DataPath`].
macro_rules! on_both_paths {
    ($($test:ident),+ $(,)?) => {
        mod splice {
            $(#[test] fn $test() { super::$test(crate::data_path::DataPath::Splice) })+
        }
        mod copy {
            $(#[test] fn $test() { super::$test(crate::data_path::DataPath::Copy) })+
        }
    };
}
