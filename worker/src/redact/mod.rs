//! Keeps an attempt's secrets out of all that it sends the server. It masks before the spool, so the worker's
//! disk has none either.

mod commits;

use std::{io, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, stream};
use longshore_proto::v1::{AgentEvidence, AttemptResult, Fingerprint, attempt_result::Evidence};
use longshore_runtime::mask::{self, Masks, redacted};
use parking_lot::RwLock;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

pub use self::commits::{Exposure, Search};

const READ_BYTES: usize = 16 << 10;

/// Its clones know the same secrets.
#[derive(Clone, Default)]
pub struct Redactor(Arc<RwLock<Arc<Masks>>>);

/// One stream of output, in which a secret may be split across pieces.
pub struct Stream {
    redactor: Redactor,
    stream: mask::Stream,
}

impl Redactor {
    pub fn add(&self, mut prints: Vec<Fingerprint>) -> io::Result<()> {
        let mut masks = self.0.write();
        prints.retain(|print| !masks.fingerprints().contains(print));
        *masks = Arc::new(Masks::new([masks.fingerprints(), &prints].concat())?);
        Ok(())
    }

    pub fn masks(&self) -> Arc<Masks> {
        self.0.read().clone()
    }

    pub fn stream(&self) -> Stream {
        Stream { redactor: self.clone(), stream: mask::Stream::default() }
    }

    /// For output that is cut or parsed on its way, after which a secret might not be recognised.
    pub fn reader<R: AsyncRead + Unpin>(&self, from: R) -> impl AsyncRead + Unpin + use<R> {
        let mut masked = self.stream();
        let pieces = ReaderStream::with_capacity(from, READ_BYTES).map(Some).chain(stream::iter([None]));
        StreamReader::new(pieces.map(move |piece| match piece {
            Some(piece) => piece.map(|piece| Bytes::from(masked.pass(piece.into()))),
            None => Ok(masked.finish().into()),
        }))
    }

    pub fn redact(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.masks().mask(bytes, redacted)
    }

    pub fn text(&self, text: &mut String) {
        *text = String::from_utf8_lossy(&self.redact(std::mem::take(text).into_bytes())).into_owned();
    }

    /// A check's output is masked as it comes, before its start is cut off.
    pub fn result(&self, result: &mut AttemptResult) {
        if let Some(failure) = &mut result.failure {
            self.text(&mut failure.message);
            self.text(&mut failure.hint);
        }
        if let Some(Evidence::Agent(evidence)) = &mut result.evidence {
            self.evidence(evidence);
        }
    }

    pub fn evidence(&self, evidence: &mut AgentEvidence) {
        self.text(&mut evidence.final_message);
        self.text(&mut evidence.unresolved);
        evidence.not_saved.iter_mut().flat_map(|it| [&mut it.path, &mut it.reason]).for_each(|text| self.text(text));
        evidence.report = evidence.report.take().map(|report| self.report(report));
    }

    /// JSON has many ways to escape a character, and the server undoes them all.
    fn report(&self, report: Bytes) -> Bytes {
        if self.masks().is_empty() {
            return report;
        }
        let report = self.redact(report.into());
        let parsed =
            serde_json::from_slice::<serde_json::Value>(report.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&report));
        let Ok(plain) = parsed.map(|value| value.to_string().into_bytes()) else { return report.into() };
        let masked = self.redact(plain.clone());
        if masked == plain { report.into() } else { masked.into() }
    }
}

impl Stream {
    pub fn pass(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        self.stream.pass(&self.redactor.masks(), bytes, false, redacted)
    }

    /// What was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        self.stream.pass(&self.redactor.masks(), Vec::new(), true, redacted)
    }
}
