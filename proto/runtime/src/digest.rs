//! How artifacts are addressed and cut up for the wire.

use ring::digest::{Context, SHA256};

/// The largest artifact.
pub const MAX_ARTIFACT_BYTES: u64 = 256 << 20;

/// The most bytes in one part of an artifact or one chunk of a log, well below gRPC's message limit.
pub const MAX_PART_BYTES: usize = 1 << 20;

/// SHA-256 in lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    let mut hasher = Hasher::default();
    hasher.update(bytes);
    hasher.finish()
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads a SHA-256 as people paste it: in either letter case, and perhaps after `sha256:`.
pub fn parse(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_lowercase();
    let hex = text.strip_prefix("sha256:").unwrap_or(&text);
    if is_sha256(hex) { Ok(hex.into()) } else { Err("a digest is 64 hexadecimal digits, as `sha256sum` prints them") }
}

/// [`sha256`] of bytes that arrive in pieces.
pub struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}
