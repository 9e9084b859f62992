//! A blocking queue that serves its flows in round-robin order, so that no client can delay
//! another by more than one item per round.

use hashlink::LinkedHashMap;
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::time::Duration;

/// The unit of fairness. Items of one flow are served in FIFO order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Flow {
    /// A user's own change. PAM callers all have uid 0, so the account distinguishes them.
    Account(Vec<u8>),
    /// Checks whose account names the caller chooses.
    Peer { uid: u32, is_account_verified: bool },
}

pub struct FairQueue<T> {
    /// The non-empty flows. The first one is served next.
    flows: Mutex<LinkedHashMap<Flow, VecDeque<T>>>,
    item_added: Condvar,
}

impl<T> FairQueue<T> {
    pub fn new() -> Self {
        Self { flows: Mutex::default(), item_added: Condvar::new() }
    }

    pub fn push_items(&self, flow: &Flow, items: impl IntoIterator<Item = T>) {
        let mut flows = self.flows.lock();
        for item in items {
            // `entry` would move an existing flow to the back.
            match flows.get_mut(flow) {
                Some(queue) => queue.push_back(item),
                None => drop(flows.insert(flow.clone(), [item].into())),
            }
            self.item_added.notify_one();
        }
    }

    pub fn count_items(&self, flow: &Flow) -> usize {
        self.flows.lock().get(flow).map_or(0, VecDeque::len)
    }

    /// Removes the next item, waiting at most `timeout` for one.
    pub fn pop_item(&self, timeout: Duration) -> Option<T> {
        let mut flows = self.flows.lock();
        self.item_added.wait_while_for(&mut flows, |flows| flows.is_empty(), timeout);
        pop_next_item(&mut flows)
    }

    /// Removes the next item if there is one and it satisfies `predicate`. Otherwise it stays next.
    pub fn pop_item_if(&self, predicate: impl FnOnce(&T) -> bool) -> Option<T> {
        let mut flows = self.flows.lock();
        if predicate(flows.front()?.1.front()?) { pop_next_item(&mut flows) } else { None }
    }
}

fn pop_next_item<T>(flows: &mut LinkedHashMap<Flow, VecDeque<T>>) -> Option<T> {
    let (flow, mut queue) = flows.pop_front()?;
    let item = queue.pop_front();
    if !queue.is_empty() {
        flows.insert(flow, queue);
    }
    item
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flows_alternate_and_rejected_item_stays_next() {
        let queue = FairQueue::new();
        let (peer, account) =
            (Flow::Peer { uid: 1, is_account_verified: true }, Flow::Account(vec![]));
        queue.push_items(&peer, [1, 2]);
        queue.push_items(&account, [10, 20]);
        queue.push_items(&peer, [3, 4]);
        assert_eq!((queue.count_items(&peer), queue.pop_item_if(|_| false)), (4, None));
        let order = std::iter::from_fn(|| queue.pop_item(Duration::ZERO));
        assert_eq!(Vec::from_iter(order), [1, 10, 2, 20, 3, 4]);
    }
}
