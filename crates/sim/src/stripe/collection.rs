//! One list of objects, held as twelve bytes each.

use std::sync::{Arc, Mutex};

use super::id::Ids;
use crate::History;
use crate::simulator::lock;

/// A kind of object, any one of which follows from its serial number and its time.
pub(super) trait Resource: Send + Sync {
    fn ids(&self) -> Ids;
    fn render(&self, serial: u32, created: i64, layout: Layout, out: &mut String);
}

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Compact,
    /// Indented as an element of a list's `data`.
    Listed,
}

pub(crate) struct Collection {
    pub(super) resource: Arc<dyn Resource>,
    /// Readers keep a snapshot, so nothing is rendered under the lock.
    index: Mutex<Arc<Index>>,
}

#[derive(Clone)]
pub(super) struct Index {
    /// By serial number.
    pub(super) created: Vec<i64>,
    /// Serial numbers, oldest first; within a second, lowest first.
    pub(super) order: Vec<u32>,
}

impl Index {
    /// How many of the oldest objects have a time that passes `test`.
    pub(super) fn count_while(&self, test: impl Fn(i64) -> bool) -> usize {
        self.order
            .partition_point(|&serial| test(self.created[serial as usize]))
    }

    pub(super) fn position(&self, serial: u32) -> Option<usize> {
        let created = *self.created.get(serial as usize)?;
        let key = |&other: &u32| (self.created[other as usize], other);
        self.order
            .binary_search_by_key(&(created, serial), key)
            .ok()
    }
}

impl Collection {
    pub(super) fn new(resource: impl Resource + 'static, history: &History) -> Self {
        let created = history.times();
        let order = (0..=u32::MAX).take(created.len()).collect();
        Self {
            resource: Arc::new(resource),
            index: Mutex::new(Arc::new(Index { created, order })),
        }
    }

    pub(super) fn snapshot(&self) -> Arc<Index> {
        lock(&self.index).clone()
    }

    pub(crate) fn create(&self, created: i64) -> String {
        let mut index = lock(&self.index);
        let index = Arc::make_mut(&mut index);
        let serial = index.created.len() as u32;
        let position = index.count_while(|other| other <= created);
        index.created.push(created);
        index.order.insert(position, serial);
        self.resource.ids().id(serial)
    }

    /// A plain scan, so that it can check the searches that paging relies on.
    pub(crate) fn objects(
        &self,
        gte: Option<i64>,
        lt: Option<i64>,
    ) -> impl Iterator<Item = String> + Send + use<> {
        let (index, resource) = (self.snapshot(), self.resource.clone());
        (0..index.order.len()).rev().filter_map(move |position| {
            let serial = index.order[position];
            let created = index.created[serial as usize];
            let wanted = gte.is_none_or(|gte| created >= gte) && lt.is_none_or(|lt| created < lt);
            wanted.then(|| {
                let mut object = String::with_capacity(2_560);
                resource.render(serial, created, Layout::Compact, &mut object);
                object
            })
        })
    }
}
