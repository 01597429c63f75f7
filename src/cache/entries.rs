//! The files in memory and the loads that are bringing more, and the races between the two.
//!
//! A file has at most one [`Load`] at a time (single flight), and only that load installs entries for it. A load reads
//! a record and installs it some time later. In between, the change log may tell of a newer record, or the follower may
//! find that the database has gone back in time. Installing the old record then would keep it in force for its whole
//! lifetime, since no one will invalidate it a second time. So each invalidation also leaves a mark for loads:
//!
//! - [`Entries::invalidate_before`] raises the `min_fetch_id` of the file's load. A record below it is refused.
//! - [`Entries::clear`] starts a new [`Epoch`]. Whatever was read in an earlier one is refused.
//!
//! A refused load reads the database again. One lock covers checking the marks and inserting, and also setting the
//! marks and removing, so either the install comes first and is removed, or it comes second and is refused. A load that
//! starts after an invalidation needs no mark, since it reads what the invalidation was about. Readers take no lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use moka::policy::EvictionPolicy;

use super::load::Load;
use crate::model::crawler::Crawlers;
use crate::model::document::{Document, KnownFile};
use crate::model::record::Version;
use crate::model::resource::{Resource, ResourceRef};

/// What moka, the allocator and the key add to each entry.
const ENTRY_OVERHEAD: usize = 640;

/// How often the entries have been cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Epoch(u64);

pub(super) struct Entries {
    files: moka::sync::Cache<Resource, Arc<KnownFile>, RandomState>,
    loads: Mutex<Loads>,
    crawlers: Arc<Crawlers>,
}

#[derive(Default)]
struct Loads {
    running: HashMap<Resource, Arc<Load>>,
    epoch: Epoch,
}

pub(super) struct JoinedLoad {
    pub load: Arc<Load>,
    /// Whether this call made it. The caller must then run it and call [`Entries::end_load`].
    pub is_new: bool,
}

impl Entries {
    pub fn new(max_bytes: u64, crawlers: Arc<Crawlers>) -> Self {
        let files = moka::sync::Cache::builder()
            .max_capacity(max_bytes)
            .weigher(|_, entry: &Arc<KnownFile>| {
                (ENTRY_OVERHEAD + entry.document.size()).try_into().unwrap_or(u32::MAX)
            })
            // TinyLFU would drop a new origin right after its fetch.
            .eviction_policy(EvictionPolicy::lru())
            .build_with_hasher(RandomState::default());
        Self { files, loads: Mutex::default(), crawlers }
    }

    #[inline]
    pub fn get(&self, file: ResourceRef<'_>) -> Option<Arc<KnownFile>> {
        self.files.get(&file)
    }

    /// The versions of a file that are in memory, for whichever crawler. Most sites give all crawlers the same.
    pub fn parsed_versions(&self, file: ResourceRef<'_>) -> HashMap<Version, Document> {
        let crawlers = self.crawlers.names().map(Some).chain([None]);
        let entries = crawlers.filter_map(|crawler| self.get(ResourceRef { crawler, ..file }));
        entries.filter_map(|entry| Some((entry.version()?, entry.document.clone()))).collect()
    }

    /// The file's load. If it has none, one is made, unless `max_loads` are running.
    pub fn join_load(&self, resource: &Resource, max_loads: usize) -> Option<JoinedLoad> {
        let mut loads = self.loads();
        if let Some(load) = loads.running.get(resource) {
            return Some(JoinedLoad { load: load.clone(), is_new: false });
        }
        if loads.running.len() >= max_loads {
            return None;
        }
        let load = Arc::new(Load::default());
        loads.running.insert(resource.clone(), load.clone());
        Some(JoinedLoad { load, is_new: true })
    }

    pub fn end_load(&self, resource: &Resource) {
        self.loads().running.remove(resource);
    }

    /// A load calls this before it reads the database, and passes the value to [`Self::install`].
    pub fn epoch(&self) -> Epoch {
        self.loads().epoch
    }

    /// Puts an entry in force for the file's load. Returns false if the entry is outdated.
    #[must_use]
    pub fn install(&self, resource: &Resource, entry: Arc<KnownFile>, read_in: Epoch) -> bool {
        let loads = self.loads();
        let Some(load) = loads.running.get(resource) else { return false };
        if read_in != loads.epoch || entry.state.id < load.progress().min_fetch_id {
            return false;
        }
        self.files.insert(resource.clone(), entry.clone());
        load.publish_entry(entry);
        true
    }

    /// Drops whatever predates a file's fetch `id`. Returns whether such an entry was in memory.
    pub fn invalidate_before(&self, resource: &Resource, id: i64) -> bool {
        let loads = self.loads();
        if let Some(load) = loads.running.get(resource) {
            let mut progress = load.progress();
            progress.min_fetch_id = progress.min_fetch_id.max(id);
            progress.entry.take_if(|entry| entry.state.id < id);
        }
        let is_outdated = self.files.get(resource).is_some_and(|entry| entry.state.id < id);
        if is_outdated {
            self.files.invalidate(resource);
        }
        is_outdated
    }

    /// Drops everything, and forgets all ids, which a database that went back in time gives out again.
    pub fn clear(&self) {
        let mut loads = self.loads();
        loads.epoch.0 += 1;
        for load in loads.running.values() {
            let mut progress = load.progress();
            progress.min_fetch_id = 0;
            progress.entry = None;
        }
        self.files.invalidate_all();
    }

    pub fn running_loads(&self) -> Vec<Arc<Load>> {
        self.loads().running.values().cloned().collect()
    }

    pub fn sizes(&self) -> EntrySizes {
        self.files.run_pending_tasks();
        let loads = self.loads().running.len();
        EntrySizes { entries: self.files.entry_count(), bytes: self.files.weighted_size(), loads }
    }

    fn loads(&self) -> MutexGuard<'_, Loads> {
        self.loads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct EntrySizes {
    pub entries: u64,
    pub bytes: u64,
    pub loads: usize,
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::base::digest::Digest;
    use crate::base::time::Moment;
    use crate::model::crawler::Crawler;
    use crate::model::file_state::{FileState, LastAnswer, SiteAnswer};
    use crate::model::record::Outcome;
    use crate::model::resource::FileKind;

    fn entry(id: i64) -> Arc<KnownFile> {
        let state = FileState {
            id,
            at: Moment(0),
            expires_at: Moment::NEVER,
            outcome: Outcome::Absent,
            cause: None,
            diagnosis: None,
            failing_since: None,
            basis: None,
        };
        Arc::new(KnownFile { state, document: Document::None })
    }

    fn loading() -> (Entries, Resource, Arc<Load>) {
        let entries = Entries::new(1 << 20, Arc::default());
        let file = Resource::new("http://a.example", FileKind::Robots);
        let load = entries.join_load(&file, 1).unwrap().load;
        (entries, file, load)
    }

    fn id_in_force(entries: &Entries, file: &Resource) -> Option<i64> {
        entries.get(file.to_ref()).map(|entry| entry.state.id)
    }

    #[test]
    fn what_was_parsed_for_one_crawler_is_found_for_the_others() {
        let listed = Crawler { name: "newsbot".into(), user_agent: "NewsBot/2.0".into(), signer: None };
        let entries = Entries::new(1 << 20, Arc::new(Crawlers::new(vec![listed])));
        let shared = ResourceRef { origin: "http://a.example", kind: FileKind::Robots, crawler: None };
        let own = ResourceRef { crawler: Some("newsbot"), ..shared }.to_resource();
        let version = Version { sha256: Digest::of(b""), truncated: false };
        let basis = LastAnswer { id: 1, at: Moment(0), expires_at: Moment::NEVER, answer: SiteAnswer::File(version) };
        let document = Document::parse(FileKind::Robots, b"", false);
        let known = KnownFile { state: FileState { basis: Some(basis), ..entry(1).state }, document: document.clone() };
        entries.join_load(&own, 1).unwrap();
        assert!(entries.install(&own, Arc::new(known), entries.epoch()));

        assert!(entries.get(shared).is_none());
        assert!(std::ptr::eq(entries.parsed_versions(shared)[&version].robots().unwrap(), document.robots().unwrap()));
        assert!(entries.parsed_versions(ResourceRef { kind: FileKind::Tdmrep, ..shared }).is_empty());
    }

    #[test]
    fn callers_share_one_load_until_it_ends() {
        let (entries, file, load) = loading();
        let joined = entries.join_load(&file, 1).unwrap();
        assert!(!joined.is_new && Arc::ptr_eq(&joined.load, &load));
        assert!(entries.join_load(&Resource::new(file.origin(), FileKind::Tdmrep), 1).is_none());
        entries.end_load(&file);
        assert!(entries.join_load(&file, 1).unwrap().is_new);
    }

    #[test]
    fn a_record_that_was_read_before_a_change_is_refused_after_it() {
        let (entries, file, _) = loading();
        let epoch = entries.epoch();
        assert!(!entries.invalidate_before(&file, 8));
        assert!(!entries.install(&file, entry(7), epoch));
        assert_eq!(id_in_force(&entries, &file), None);
        assert!(entries.install(&file, entry(8), epoch));
        assert_eq!(id_in_force(&entries, &file), Some(8));
    }

    #[test]
    fn a_record_that_was_installed_before_a_change_is_taken_from_memory_and_from_waiters() {
        let (entries, file, load) = loading();
        assert!(entries.install(&file, entry(7), entries.epoch()));
        assert!(load.settled(|_| true).now_or_never().is_some());
        assert!(entries.invalidate_before(&file, 8));
        assert_eq!(id_in_force(&entries, &file), None);
        assert!(load.settled(|_| true).now_or_never().is_none());
    }

    #[test]
    fn hearing_of_its_own_or_an_older_record_costs_an_entry_nothing() {
        let (entries, file, _) = loading();
        assert!(entries.install(&file, entry(8), entries.epoch()));
        assert!(!entries.invalidate_before(&file, 8) && !entries.invalidate_before(&file, 3));
        assert_eq!(id_in_force(&entries, &file), Some(8));
    }

    #[test]
    fn clearing_refuses_what_was_read_before_and_lets_lower_ids_in_again() {
        let (entries, file, load) = loading();
        let before = entries.epoch();
        entries.invalidate_before(&file, 8);
        assert!(entries.install(&file, entry(8), before));
        entries.clear();
        assert!(!entries.install(&file, entry(9), before));
        assert!(id_in_force(&entries, &file).is_none() && load.progress().entry.is_none());
        assert!(entries.install(&file, entry(2), entries.epoch()));
        assert_eq!(id_in_force(&entries, &file), Some(2));
    }

    #[test]
    fn a_waiter_passes_over_an_unusable_entry_and_wakes_for_the_next() {
        let (entries, file, load) = loading();
        let mut waiter = Box::pin(load.settled(|entry| entry.state.id > 1));
        assert!(entries.install(&file, entry(1), entries.epoch()));
        assert!((&mut waiter).now_or_never().is_none());
        assert!(entries.install(&file, entry(2), entries.epoch()));
        assert!(waiter.now_or_never().is_some());
    }
}
