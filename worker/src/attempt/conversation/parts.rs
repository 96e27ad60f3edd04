//! Decides which bytes of a growing file to send, so that its parts stay few and little is sent twice.

use std::ops::Range;

use longshore_runtime::digest::MAX_ARTIFACT_BYTES;

/// With so many parts, the later ones are merged. A merge leaves no more than the full parts and parts that halve in
/// size, so the largest file never comes near the protocol's 64.
const MERGE_AT: usize = 32;

#[derive(Clone, Debug)]
pub struct Part {
    pub sha256: String,
    /// It begins where the one before it ends.
    pub end: u64,
}

/// Drops the parts that are to be merged, and answers with the ranges that take the file to `size`.
pub fn plan(parts: &mut Vec<Part>, size: u64) -> Vec<Range<u64>> {
    let start = |parts: &[Part]| parts.last().map_or(0, |last| last.end);
    if parts.len() >= MERGE_AT && start(parts) < size {
        // A part is sent again only with at least as much that follows it.
        let outgrown = |index: &usize| {
            let length = parts[*index].end - start(&parts[..*index]);
            length < MAX_ARTIFACT_BYTES && length <= size - parts[*index].end
        };
        let kept = (0..parts.len()).find(outgrown).unwrap_or(parts.len());
        parts.truncate(kept);
    }
    let starts = (start(parts)..size).step_by(MAX_ARTIFACT_BYTES as usize);
    starts.map(|start| start..size.min(start + MAX_ARTIFACT_BYTES)).collect()
}
