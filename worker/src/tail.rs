//! The end of a program's output, where the cause of a failure usually is.

/// The last `LIMIT` bytes of a stream.
#[derive(Default)]
pub struct Tail<const LIMIT: usize>(Vec<u8>);

impl<const LIMIT: usize> Tail<LIMIT> {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(LIMIT)..]);
        self.0.drain(..self.0.len().saturating_sub(LIMIT));
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
