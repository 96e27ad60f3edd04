//! The file's format: a line that names it, then frames, of which the last says that it is the last.
//!
//! A frame is a kind, a length, a zstd body, and a SHA-256 of these and of the frame before. So damage is found before
//! anything acts on it, also in a pipe.

use bytes::Bytes;
use jiff::Timestamp;
use longshore_runtime::{digest::sha256, problem::Problem};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    store::{
        backup::{Sequence, Table},
        blob::Packed,
    },
};

const MAGIC: &[u8] = b"Longshore backup, format 1\n";
const DATA_BYTES: usize = 1 << 20;
const MAX_FRAME_BYTES: u32 = 2 * DATA_BYTES as u32;
const ENTRY: u8 = b'E';
const DATA: u8 = b'D';

/// In this order. A file, a table and an object are followed by their data.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Manifest { schema: u32, taken_at: Timestamp, version: String, sequences: Vec<Sequence> },
    File { path: String },
    Table(Table),
    Object { id: Uuid },
    End,
}

pub struct Writer<W> {
    output: W,
    pending: Vec<u8>,
    seal: String,
    written: u64,
}

pub struct Reader<R> {
    input: R,
    seal: String,
    /// The entry at which the data before it ended.
    ahead: Option<Entry>,
}

fn seal(before: &str, kind: u8, body: &[u8]) -> String {
    sha256(&[before.as_bytes(), &[kind], body].concat())
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub async fn new(mut output: W) -> Result<Self> {
        output.write_all(MAGIC).await.map_err(unwritable)?;
        Ok(Self { output, pending: vec![], seal: sha256(MAGIC), written: MAGIC.len() as u64 })
    }

    pub async fn entry(&mut self, entry: &Entry) -> Result<()> {
        self.flush_data().await?;
        self.frame(ENTRY, &serde_json::to_vec(entry).map_err(unwritable)?).await
    }

    pub async fn data(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(DATA_BYTES) {
            if self.pending.len() + piece.len() > DATA_BYTES {
                self.flush_data().await?;
            }
            self.pending.extend_from_slice(piece);
        }
        Ok(())
    }

    /// Returns the size of the whole.
    pub async fn finish(mut self) -> Result<u64> {
        self.entry(&Entry::End).await?;
        self.output.flush().await.map_err(unwritable)?;
        Ok(self.written)
    }

    async fn flush_data(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        if pending.is_empty() { Ok(()) } else { self.frame(DATA, &pending).await }
    }

    async fn frame(&mut self, kind: u8, bytes: &[u8]) -> Result<()> {
        let Packed(body) = Packed::new(bytes)?;
        self.seal = seal(&self.seal, kind, &body);
        let frame = [&[kind][..], &(body.len() as u32).to_be_bytes(), &body, self.seal.as_bytes()].concat();
        self.written += frame.len() as u64;
        self.output.write_all(&frame).await.map_err(unwritable)
    }
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub async fn new(mut input: R) -> Result<Self> {
        let mut magic = vec![];
        (&mut input).take(MAGIC.len() as u64).read_to_end(&mut magic).await.map_err(unreadable)?;
        if magic != MAGIC {
            return Err(Problem::invalid("the file is not a backup that this version of Longshore can read")
                .hint("give the very bytes that `longshore server backup` wrote")
                .into());
        }
        Ok(Self { input, seal: sha256(MAGIC), ahead: None })
    }

    /// Passes over what is left of the last entry's data.
    pub async fn entry(&mut self) -> Result<Entry> {
        loop {
            match self.ahead.take() {
                Some(Entry::End) if self.input.read(&mut [0]).await.map_err(unreadable)? > 0 => {
                    return Err(damaged("it goes on after its end"));
                }
                Some(entry) => return Ok(entry),
                None => drop(self.data().await?),
            }
        }
    }

    /// The next piece of the last entry's data.
    pub async fn data(&mut self) -> Result<Option<Bytes>> {
        if self.ahead.is_some() {
            return Ok(None);
        }
        let (kind, bytes) = self.frame().await?;
        if kind == DATA {
            return Ok(Some(bytes));
        }
        self.ahead = Some(serde_json::from_slice(&bytes).map_err(|_| damaged("it has an entry of an unknown kind"))?);
        Ok(None)
    }

    pub async fn all_data(&mut self) -> Result<Vec<u8>> {
        let mut all = vec![];
        while let Some(piece) = self.data().await? {
            all.extend_from_slice(&piece);
        }
        Ok(all)
    }

    async fn frame(&mut self) -> Result<(u8, Bytes)> {
        let kind = self.input.read_u8().await.map_err(unreadable)?;
        let length = self.input.read_u32().await.map_err(unreadable)?;
        if length > MAX_FRAME_BYTES {
            return Err(damaged("a frame is too long"));
        }
        let mut body = vec![0; length as usize + self.seal.len()];
        self.input.read_exact(&mut body).await.map_err(unreadable)?;
        let found = body.split_off(length as usize);
        self.seal = seal(&self.seal, kind, &body);
        if found != self.seal.as_bytes() {
            return Err(damaged("a checksum does not match"));
        }
        Ok((kind, Packed(body).unpack()?))
    }
}

pub fn damaged(how: &str) -> Error {
    Problem::invalid(format!("the backup is damaged: {how}")).hint("nothing was restored; use another copy").into()
}

pub fn unwritable(error: impl Into<anyhow::Error>) -> Error {
    Error::internal("cannot write the backup", error)
}

fn unreadable(error: std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
        _ => Error::internal("cannot read the backup", error),
    }
}

#[cfg(test)]
mod tests {
    use longshore_runtime::problem::Kind;

    use super::*;

    async fn write(contents: &[u8]) -> Vec<u8> {
        let mut file = vec![];
        let mut writer = Writer::new(&mut file).await.unwrap();
        writer.entry(&Entry::File { path: "a".into() }).await.unwrap();
        writer.data(contents).await.unwrap();
        writer.finish().await.unwrap();
        file
    }

    async fn read(file: &[u8]) -> Result<Vec<u8>> {
        let (mut reader, mut contents) = (Reader::new(file).await?, vec![]);
        while !matches!(reader.entry().await?, Entry::End) {
            contents.extend(reader.all_data().await?);
        }
        Ok(contents)
    }

    #[tokio::test]
    async fn data_of_any_size_comes_back() {
        for size in [0, 1, DATA_BYTES, 2 * DATA_BYTES + 1] {
            let contents: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
            assert!(read(&write(&contents).await).await.unwrap() == contents);
        }
    }

    #[tokio::test]
    async fn every_cut_flip_and_addition_is_refused() {
        let file = write(b"contents").await;
        let cuts = (0..file.len()).map(|end| file[..end].to_vec());
        let flips = (0..file.len()).map(|at| [&file[..at], &[file[at] ^ 1], &file[at + 1..]].concat());
        for broken in cuts.chain(flips).chain([[&file[..], b"\n"].concat()]) {
            assert_eq!(read(&broken).await.unwrap_err().0.kind, Kind::InvalidInput);
        }
    }
}
