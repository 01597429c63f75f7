//! Files, each stored once and compressed.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use zstd::bulk::{Compressor, Decompressor};

use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::digest::Digest;
use crate::base::offload;
use crate::formats::robots::MAX_FILE_BYTES;
use crate::model::document::Document;
use crate::model::record::Version;
use crate::model::resource::FileKind;

/// Larger bodies are read a few at a time, so that a batch of them cannot fill the memory.
const SMALL: i64 = 16 << 10;

/// Against zstd's default, files take a quarter more room and three fifths of the time, both ways.
const LEVEL: i32 = -1;

thread_local! {
    // Setting up a context costs more than packing a typical file.
    static COMPRESSOR: RefCell<Compressor<'static>> = Compressor::new(LEVEL).expect("the level is valid").into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    /// It is missing, cannot be decompressed, or has another hash.
    #[error(
        "the stored file {} is damaged; refresh its origin if the site still serves that version, or restore a backup",
        .0.to_hex()
    )]
    Damaged(Digest),
    #[error(transparent)]
    Store(#[from] StoreError),
}

row! {
    struct BodyRow {
        sha256: Vec<u8>,
        size: i32,
        packed: Vec<u8>,
    }
}

impl From<BodyRow> for CompressedBody {
    /// A damaged size must not decide how much is allocated.
    fn from(row: BodyRow) -> Self {
        Self { size: (row.size as usize).min(MAX_FILE_BYTES), bytes: row.packed.into() }
    }
}

#[derive(Clone, Debug)]
pub struct CompressedBody {
    size: usize,
    bytes: Arc<[u8]>,
}

impl CompressedBody {
    pub fn new(file: &[u8]) -> Self {
        let bytes = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(file)).expect("compressing in memory cannot fail");
        Self { size: file.len(), bytes: bytes.into() }
    }

    pub fn compressed_size(&self) -> usize {
        self.bytes.len()
    }

    /// zstd does not notice every changed bit, so the hash decides.
    fn unpack(&self, sha256: Digest) -> Result<Vec<u8>, BodyError> {
        match DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&self.bytes, self.size)) {
            Ok(bytes) if Digest::of(&bytes) == sha256 => Ok(bytes),
            _ => Err(damaged(sha256)),
        }
    }
}

fn damaged(sha256: Digest) -> BodyError {
    tracing::error!(sha256 = sha256.to_hex(), "a stored file is damaged");
    BodyError::Damaged(sha256)
}

impl Store {
    /// Hands the bytes of a file that a record names to `read`, on another thread if they are many.
    /// `known` saves the query.
    pub async fn read_body<T: Send + 'static>(
        &self,
        sha256: Digest,
        known: Option<CompressedBody>,
        read: impl FnOnce(Vec<u8>) -> T + Send + 'static,
    ) -> Result<T, BodyError> {
        let _turn = if known.is_none() { self.0.large_reads.acquire().await.ok() } else { None };
        let packed = match known {
            Some(packed) => packed,
            None => self.body(sha256).await?,
        };
        offload::run(packed.size * offload::PER_BYTE, move || packed.unpack(sha256).map(read)).await
    }

    /// Parses a stored file. `known` saves the query.
    pub(crate) async fn load_document(
        &self,
        kind: FileKind,
        version: Option<Version>,
        known: Option<CompressedBody>,
    ) -> Result<Document, BodyError> {
        let Some(version) = version else { return Ok(Document::None) };
        self.read_body(version.sha256, known, move |bytes| Document::parse(kind, &bytes, version.truncated)).await
    }

    async fn body(&self, sha256: Digest) -> Result<CompressedBody, BodyError> {
        let query = Query::new("SELECT sha256, size, packed FROM bodies WHERE sha256 = $1").bytes(&sha256.0);
        let mut rows: Vec<BodyRow> = self.transact(Mode::Read, |tx| Box::pin(tx.all(query))).await?;
        rows.pop().map(CompressedBody::from).ok_or_else(|| damaged(sha256))
    }
}

pub(super) fn digest(bytes: Vec<u8>) -> sqlx::Result<Digest> {
    bytes.try_into().map(Digest).map_err(|_| sqlx::Error::Decode("a SHA-256 has the wrong length".into()))
}

/// Those of the wanted files that are small.
pub(super) async fn small(tx: &mut Tx, wanted: Vec<Digest>) -> sqlx::Result<HashMap<Digest, CompressedBody>> {
    let query =
        Query::new("SELECT sha256, size, packed FROM bodies WHERE sha256 {among sha256} AND length(packed) <= $1");
    let query = query.int(SMALL).blobs("sha256", wanted.iter().map(|sha256| sha256.0.to_vec()));
    let rows: Vec<BodyRow> = tx.all(query).await?;
    rows.into_iter().map(|row| Ok((digest(row.sha256.clone())?, row.into()))).collect()
}

pub(super) async fn insert(tx: &mut Tx, mut files: Vec<(Digest, &CompressedBody)>) -> sqlx::Result<()> {
    // One order avoids deadlocks. The update mends a damaged copy, and locks a known file against pruning in any case.
    files.sort_unstable_by_key(|(sha256, _)| *sha256);
    files.dedup_by_key(|(sha256, _)| *sha256);
    let query = Query::new(
        "INSERT INTO bodies (sha256, size, packed) SELECT * FROM {batch} WHERE true
         ON CONFLICT (sha256) DO UPDATE SET size = excluded.size, packed = excluded.packed
         WHERE bodies.size <> excluded.size OR bodies.packed <> excluded.packed",
    )
    .blobs("sha256", files.iter().map(|(sha256, _)| sha256.0.to_vec()))
    .ints("size", files.iter().map(|(_, packed)| packed.size as i64))
    .blobs("packed", files.iter().map(|(_, packed)| packed.bytes.to_vec()));
    tx.run(query).await
}
