//! Building rustls settings again when the files that they came from change.
//!
//! Contents are compared, not times or inodes, so a symlink swap, a bind mount and `cp -p` are all noticed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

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
    pub config: Config,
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
    files: Mutex<Files>,
    /// Whether the last try failed. It is outside the lock, which is held while files are read.
    refused: AtomicBool,
}

struct Files {
    in_use: Arc<Snapshot>,
    /// With or without success, so that a fault is reported once.
    tried: Arc<Snapshot>,
}

impl<S: Build> Watched<S> {
    pub fn load(settings: S) -> Result<Self, TlsFileError> {
        let files = Arc::new(Snapshot::take(&settings));
        let current = ArcSwap::from_pointee(settings.build(&files)?);
        let files = Mutex::new(Files { in_use: files.clone(), tried: files });
        Ok(Self { current, files, refused: AtomicBool::new(false), settings })
    }

    pub fn current(&self) -> Arc<Built<S::Config>> {
        self.current.load_full()
    }

    pub fn has_refused_files(&self) -> bool {
        self.refused.load(Relaxed)
    }

    pub fn reload_if_changed(&self, hosts: &BTreeSet<String>) -> Option<Result<(), TlsFileError>> {
        let Files { in_use, tried } = &mut *self.files.lock();
        let files = Snapshot::take(&self.settings);
        if files == **tried {
            return None;
        }
        std::thread::sleep(UNCHANGED_FOR);
        if Snapshot::take(&self.settings) != files {
            return None;
        }
        *tried = Arc::new(files);
        let replaced = self.replace(in_use, tried.clone(), hosts);
        // A revocation does not wait on a fault in another file. A new list may need the CAs that came with it.
        if let (Err(_), Some(crl), Some(ca)) = (&replaced, self.settings.crl(), self.settings.ca())
            && in_use.bytes(crl).ok() != tried.bytes(crl).ok()
        {
            let parts = [&[crl][..], &[crl, ca]].map(|paths| Arc::new(in_use.with_files_of(tried, paths)));
            parts.into_iter().any(|files| self.replace(in_use, files, hosts).is_ok());
        }
        self.refused.store(replaced.is_err(), Relaxed);
        Some(replaced)
    }

    fn replace(
        &self,
        in_use: &mut Arc<Snapshot>,
        files: Arc<Snapshot>,
        hosts: &BTreeSet<String>,
    ) -> Result<(), TlsFileError> {
        let built = self.settings.build(&files)?;
        self.check_replacement(&self.current(), &built, hosts)?;
        self.current.store(Arc::new(built));
        *in_use = files;
        Ok(())
    }

    /// A certificate that works must not give way to one that does not. `new` is built from these settings.
    pub fn check_replacement(
        &self,
        old: &Built<S::Config>,
        new: &Built<S::Config>,
        hosts: &BTreeSet<String>,
    ) -> Result<(), TlsFileError> {
        let in_date = old.pair.as_ref().filter(|_| old.expired_at().is_none());
        let (Some(old), Some(pair), Some(identity)) = (in_date, &new.pair, self.settings.identity()) else {
            return Ok(());
        };
        let lost = hosts.iter().find(|host| old.leaf().covers(host) && !pair.leaf().covers(host));
        let lacks =
            |host: &String| Fault::LacksHost { covered: pair.leaf().hosts.listed().join(", "), missing: host.clone() };
        let fault = new.expired_at().map(Fault::Expired).or(lost.map(lacks));
        fault.map_or(Ok(()), |fault| Err(fault.of(&identity.cert)))
    }
}
