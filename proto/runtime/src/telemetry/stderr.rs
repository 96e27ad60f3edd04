//! Logs on their way to a stderr whose reader may stall, as a full pipe or a stopped terminal does.

use std::{
    io::{self, Write},
    mem,
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

/// How long a line is waited for, so that a crash loses none while the reader keeps up.
const PATIENCE: Duration = Duration::from_millis(50);
const MAX_WAITING_BYTES: usize = 1 << 20;

/// Each write is one line.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// Lines that came after those that are waiting.
    dropped: u64,
    taken: u64,
    written: u64,
    /// Nobody waits for a line until the reader has caught up.
    is_stalled: bool,
}

impl Queue {
    /// Its thread lasts as long as the process.
    pub fn start(mut sink: impl Write + Send + 'static) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let own = queue.clone();
        thread::Builder::new().name("log".into()).spawn(move || {
            loop {
                own.pass_on(&mut sink);
            }
        })?;
        Ok(queue)
    }

    /// Waits for the lines so far. False if they are not all written in time.
    pub fn drain(&self, patience: Duration) -> bool {
        let mut state = self.state.lock();
        let wanted = state.taken;
        self.changed.wait_while_for(&mut state, |state| state.written < wanted, patience);
        let is_drained = state.written >= wanted;
        state.is_stalled |= !is_drained;
        is_drained
    }

    fn pass_on(&self, sink: &mut impl Write) {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting.is_empty());
        let (mut lines, dropped, taken) = (mem::take(&mut state.waiting), mem::take(&mut state.dropped), state.taken);
        drop(state);
        if dropped > 0 {
            lines.extend(format!("longshore: lines dropped while stderr was not read: {dropped}\n").bytes());
        }
        // There is nowhere else to say that this failed.
        let _ = sink.write_all(&lines);
        let mut state = self.state.lock();
        state.written = taken;
        state.is_stalled &= !state.waiting.is_empty();
        self.changed.notify_all();
    }
}

impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state.lock();
        if state.waiting.len() >= MAX_WAITING_BYTES {
            state.dropped += 1;
            return Ok(line.len());
        }
        state.waiting.extend(line);
        state.taken += 1;
        let is_stalled = state.is_stalled;
        drop(state);
        self.changed.notify_all();
        if !is_stalled {
            self.drain(PATIENCE);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn each_line_that_a_stalled_reader_missed_is_counted_in_its_place() {
        const LINES: usize = 4000;
        let (reader, sink) = io::pipe().unwrap();
        let queue = Queue::start(sink).unwrap();
        let write = |number: usize| (&*queue).write_all(format!("{number:01000}\n").as_bytes()).unwrap();
        (0..LINES).for_each(write);
        assert!(!queue.drain(Duration::ZERO));

        let (mut lines, mut next, mut dropped) = (BufReader::new(reader).lines(), 0, 0);
        while next < LINES {
            let line = lines.next().unwrap().unwrap();
            let gap = line.split_once("not read: ").map(|(_, count)| count.parse::<usize>().unwrap());
            assert!(gap.is_some() || line.parse() == Ok(next), "{next}");
            (next, dropped) = (next + gap.unwrap_or(1), dropped + gap.unwrap_or(0));
        }
        assert!(next == LINES && dropped > 0, "{next} {dropped}");
        write(LINES);
        assert_eq!(lines.next().unwrap().unwrap().parse(), Ok(LINES));
    }
}
