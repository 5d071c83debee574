//! Building rustls settings again when the files that they came from change.
//!
//! Contents are compared, not times or inodes, so a symlink swap, a bind mount and `cp -p` are all noticed.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;

use super::error::{Fault, TlsFileError};
use super::identity::KeyPair;
use super::snapshot::{Snapshot, Sources};

/// Changed files must stay as they are for this long. A bundle that is being written looks whole after each block,
/// and a certificate is often replaced a moment before its key.
const UNCHANGED_FOR: Duration = Duration::from_millis(200);

/// One leg's settings.
pub(super) trait Build: Sources {
    type Config;

    fn build(&self, files: &Snapshot) -> Result<Built<Self::Config>, TlsFileError>;
}

pub(super) struct Built<Config> {
    pub config: Arc<Config>,
    pub pair: Option<KeyPair>,
}

impl<Config> Built<Config> {
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.pair.as_ref().map(KeyPair::expires_at)
    }

    fn expired_at(&self) -> Option<SystemTime> {
        self.expires_at().filter(|end| *end < SystemTime::now())
    }
}

pub(super) struct Watched<S: Build> {
    settings: S,
    current: ArcSwap<Built<S::Config>>,
    /// What was last tried, with or without success, so that a fault is reported once.
    tried: Mutex<Snapshot>,
}

impl<S: Build> Watched<S> {
    pub fn load(settings: S) -> Result<Self, TlsFileError> {
        let files = Snapshot::take(&settings);
        Ok(Self { current: ArcSwap::from_pointee(settings.build(&files)?), tried: Mutex::new(files), settings })
    }

    pub fn current(&self) -> Arc<Built<S::Config>> {
        self.current.load_full()
    }

    pub fn reload_if_changed(&self) -> Option<Result<(), TlsFileError>> {
        let mut tried = self.tried.lock().unwrap_or_else(PoisonError::into_inner);
        let files = Snapshot::take(&self.settings);
        if files == *tried {
            return None;
        }
        std::thread::sleep(UNCHANGED_FOR);
        if Snapshot::take(&self.settings) != files {
            return None;
        }
        *tried = files;
        Some(self.settings.build(&tried).and_then(|built| self.replace(built)))
    }

    fn replace(&self, built: Built<S::Config>) -> Result<(), TlsFileError> {
        if let (Some(end), Some(identity)) = (built.expired_at(), self.settings.identity())
            && self.current().expired_at().is_none()
        {
            return Err(Fault::Expired(end).of(&identity.cert));
        }
        self.current.store(Arc::new(built));
        Ok(())
    }
}
