//! Parsing a log and scoring it cost about the same, so each gets a thread.

use std::sync::mpsc::{SyncSender, sync_channel};

use crate::transcript::{Role, Sink};

/// Waking the other thread for each entry would cost more than it saves.
const BATCH_BYTES: usize = 128 << 10;

/// Runs `read`, and has another thread put into `sink` what it sends.
pub(crate) fn relay<T>(sink: &mut (impl Sink + Send), read: impl FnOnce(&mut dyn Sink) -> T) -> T {
    let (send, batches) = sync_channel(0);
    let mut relay = Relay { next: sink.next_number(), batch: Batch::default(), send };
    std::thread::scope(move |scope| {
        scope.spawn(move || {
            for Batch { text, entries } in batches {
                let mut start = 0;
                for (role, end) in entries {
                    sink.add(role, &text[start..end]);
                    start = end;
                }
            }
        });
        let outcome = read(&mut relay);
        relay.flush();
        drop(relay);
        outcome
    })
}

#[derive(Default)]
struct Batch {
    text: String,
    /// Each with the place in `text` where it ends.
    entries: Vec<(Role, usize)>,
}

struct Relay {
    next: u32,
    batch: Batch,
    send: SyncSender<Batch>,
}

impl Relay {
    fn flush(&mut self) {
        // This fails only after a panic on the other thread, which the scope passes on.
        let _ = self.send.send(std::mem::take(&mut self.batch));
    }
}

impl Sink for Relay {
    fn next_number(&self) -> u32 {
        self.next
    }

    fn add(&mut self, role: Role, text: &str) {
        self.next = self.next.saturating_add(1);
        self.batch.text.push_str(text);
        self.batch.entries.push((role, self.batch.text.len()));
        if self.batch.text.len() >= BATCH_BYTES {
            self.flush();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Transcript;

    #[test]
    fn entries_keep_their_order_and_numbers_across_batches() {
        let fill = |sink: &mut dyn Sink| {
            for length in (0..300).map(|step| step * 7) {
                sink.add(Role::User, &"é".repeat(length));
            }
            sink.next_number()
        };
        let (mut direct, mut relayed) = (Transcript::default(), Transcript::default());
        assert_eq!(fill(&mut direct), relay(&mut relayed, fill));
        assert_eq!(direct, relayed);
    }
}
