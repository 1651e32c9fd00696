//! Parsing a log and scoring it cost about the same, so each gets a thread.

use std::sync::mpsc::{SyncSender, sync_channel};

use crate::conversation::{CallResult, Entry, Sink};

/// Waking the other thread for each entry would cost more than it saves.
const BATCH_BYTES: usize = 128 << 10;

/// Runs `read`, and has another thread put into `sink` what it sends.
pub(super) fn relay<T>(sink: &mut (impl Sink + Send), read: impl FnOnce(&mut dyn Sink) -> T) -> T {
    let (send, batches) = sync_channel(1);
    let mut relay = Relay { batch: Vec::new(), bytes: 0, send };
    std::thread::scope(move |scope| {
        scope.spawn(move || {
            for change in batches.into_iter().flatten() {
                match change {
                    Change::Put(entry) => sink.put(entry),
                    Change::Resolve(call, result) => sink.resolve(call, result),
                }
            }
        });
        let outcome = read(&mut relay);
        relay.flush();
        drop(relay);
        outcome
    })
}

enum Change {
    Put(Entry),
    Resolve(u32, CallResult),
}

struct Relay {
    batch: Vec<Change>,
    bytes: usize,
    send: SyncSender<Vec<Change>>,
}

impl Relay {
    fn add(&mut self, bytes: usize, change: Change) {
        self.batch.push(change);
        self.bytes += bytes + size_of::<Change>();
        if self.bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.bytes = 0;
        // This fails only after a panic on the other thread, which the scope passes on.
        let _ = self.send.send(std::mem::take(&mut self.batch));
    }
}

impl Sink for Relay {
    fn put(&mut self, entry: Entry) {
        self.add(entry.bytes(), Change::Put(entry));
    }

    fn resolve(&mut self, call: u32, result: CallResult) {
        self.add(result.text.len(), Change::Resolve(call, result));
    }
}
