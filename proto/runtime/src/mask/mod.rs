//! Finding and hiding secrets by their fingerprints, in whole texts and in streams.

mod fingerprint;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    io::{self, Read},
    ops::Range,
};

use aho_corasick::AhoCorasick;
use longshore_proto::v1::Fingerprint;

pub use self::fingerprint::{SHORTEST, fingerprints, literal};

const READ_BYTES: usize = 128 << 10;

/// What stands in a secret's place, given its name.
pub type Marker = fn(&str) -> String;

pub fn redacted(secret: &str) -> String {
    format!("[redacted:{secret}]")
}

#[derive(Default)]
pub struct Masks {
    prints: Vec<Fingerprint>,
    /// `None` without any.
    prefixes: Option<AhoCorasick>,
}

/// Masks bytes that come in pieces. It holds back only the end of an unfinished line, where a secret may be beginning.
#[derive(Default)]
pub struct Stream {
    held: Vec<u8>,
    /// So many of the held bytes belong to a secret whose marker is out.
    hidden: usize,
}

impl Masks {
    pub fn new(prints: Vec<Fingerprint>) -> io::Result<Self> {
        let prefixes = (!prints.is_empty()).then(|| AhoCorasick::new(prints.iter().map(|print| &print.prefix)));
        Ok(Self { prefixes: prefixes.transpose().map_err(io::Error::other)?, prints })
    }

    pub fn is_empty(&self) -> bool {
        self.prints.is_empty()
    }

    pub fn fingerprints(&self) -> &[Fingerprint] {
        &self.prints
    }

    /// Without those that are commonplace.
    pub fn distinctive(&self) -> impl Iterator<Item = Fingerprint> {
        self.prints.iter().filter(|print| !print.commonplace).cloned()
    }

    pub fn mask(&self, bytes: Vec<u8>, marker: Marker) -> Vec<u8> {
        Stream::default().pass(self, bytes, true, marker)
    }

    /// The fingerprints that match anywhere in what is left to read, each once.
    pub fn find(&self, reader: impl Read) -> io::Result<Vec<&Fingerprint>> {
        let mut found = Vec::new();
        self.search(reader, |_, print| found.extend((!found.contains(&print)).then_some(print)))?;
        Ok(found)
    }

    /// The offset and the length of each match in what is left to read.
    pub fn locate(&self, reader: impl Read) -> io::Result<BTreeSet<(u64, usize)>> {
        let mut places = BTreeSet::new();
        self.search(reader, |offset, print| places.extend([(offset, print.length as usize)]))?;
        Ok(places)
    }

    /// A match may be reported twice.
    fn search<'a>(&'a self, mut reader: impl Read, mut report: impl FnMut(u64, &'a Fingerprint)) -> io::Result<()> {
        let (mut passed, mut window) = (0, Vec::new());
        while !self.is_empty() && (&mut reader).take(READ_BYTES as u64).read_to_end(&mut window)? > 0 {
            let (matches, settled) = self.scan(&window);
            matches.into_iter().for_each(|(range, print)| report(passed + range.start as u64, print));
            window.drain(..settled);
            passed += settled as u64;
        }
        Ok(())
    }

    /// The matches in order, and how many bytes at the start can begin no other, whatever follows.
    fn scan(&self, bytes: &[u8]) -> (Vec<(Range<usize>, &Fingerprint)>, usize) {
        let last_line = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let (mut matches, mut settled) = (Vec::new(), bytes.len());
        for candidate in self.prefixes.iter().flat_map(|prefixes| prefixes.find_overlapping_iter(bytes)) {
            let (print, start) = (&self.prints[candidate.pattern()], candidate.start());
            let range = start..start + print.length as usize;
            match bytes.get(range.clone()) {
                Some(text) if fingerprint::digest(&print.salt, text).as_ref() == print.digest => {
                    matches.push((range, print));
                }
                None if start >= last_line => settled = settled.min(start),
                _ => {}
            }
        }
        for Fingerprint { prefix, .. } in &self.prints {
            let begun = (1..prefix.len()).rev().find(|count| bytes.ends_with(&prefix[..*count]));
            settled = settled.min(bytes.len() - begun.unwrap_or(0));
        }
        matches.sort_by_key(|(range, _)| range.start);
        (matches, settled)
    }
}

impl Stream {
    /// Answers with all that is settled, which with `last` is everything.
    pub fn pass(&mut self, masks: &Masks, mut bytes: Vec<u8>, last: bool, marker: Marker) -> Vec<u8> {
        if masks.is_empty() {
            return bytes;
        }
        bytes.splice(..0, self.held.drain(..));
        let (matches, settled) = masks.scan(&bytes);
        let settled = if last { bytes.len() } else { settled };
        let (mut masked, mut done) = (Vec::with_capacity(bytes.len()), self.hidden);
        for (range, print) in matches.into_iter().take_while(|(range, _)| range.start < settled) {
            if range.start >= done {
                masked.extend_from_slice(&bytes[done..range.start]);
                masked.extend_from_slice(marker(&print.secret).as_bytes());
            }
            done = done.max(range.end);
        }
        masked.extend_from_slice(&bytes[done.min(settled)..settled]);
        (self.held, self.hidden) = (bytes.split_off(settled), done.saturating_sub(settled));
        masked
    }
}

/// Reads `from` with its secrets masked.
pub struct Masked<R, M> {
    from: Option<R>,
    masks: M,
    stream: Stream,
    ready: io::Cursor<Vec<u8>>,
}

impl<R, M> Masked<R, M> {
    pub fn new(from: R, masks: M) -> Self {
        Self { from: Some(from), masks, stream: Stream::default(), ready: io::Cursor::default() }
    }
}

impl<R: Read, M: AsRef<Masks>> Read for Masked<R, M> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.ready.read(into)?;
            let Some(from) = self.from.as_mut().filter(|_| count == 0 && !into.is_empty()) else { return Ok(count) };
            let mut piece = Vec::with_capacity(READ_BYTES);
            if from.take(READ_BYTES as u64).read_to_end(&mut piece)? == 0 {
                self.from = None;
            }
            self.ready = io::Cursor::new(self.stream.pass(self.masks.as_ref(), piece, self.from.is_none(), redacted));
        }
    }
}
