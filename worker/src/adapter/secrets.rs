//! Keeps the worker's keys out of what others get to see of an attempt.

use bstr::ByteSlice;

/// A placeholder such as `dummy` is no secret, and hiding it would mangle ordinary words.
const SHORTEST: usize = 12;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| secret.len() >= SHORTEST);
        Self(secrets)
    }

    /// An agent that prints its environment would otherwise leave the key in its log and its conversation.
    pub fn redact(&self, line: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(line, |line, secret| line.replace(secret, "[redacted]"))
    }
}
