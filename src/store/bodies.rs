//! Files, each stored once and compressed.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use zstd::bulk::{Compressor, Decompressor};

use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::digest::Digest;
use crate::base::offload;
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

/// A compressed file.
#[derive(Clone, Debug)]
pub struct CompressedBody {
    size: usize,
    bytes: Arc<[u8]>,
}

impl CompressedBody {
    /// Compresses a file.
    pub fn new(file: &[u8]) -> Self {
        let bytes = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(file)).expect("compressing in memory cannot fail");
        Self { size: file.len(), bytes: bytes.into() }
    }

    /// The size in this form.
    pub fn compressed_size(&self) -> usize {
        self.bytes.len()
    }

    fn unpack(&self) -> Result<Vec<u8>, StoreError> {
        DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&self.bytes, self.size)).map_err(|error| {
            tracing::error!(%error, "a stored file is damaged");
            StoreError
        })
    }
}

impl Store {
    /// Hands the bytes of a file that a record names to `read`, on another thread if they are many.
    /// `known` saves the query.
    pub async fn read_body<T: Send + 'static>(
        &self,
        sha256: Digest,
        known: Option<CompressedBody>,
        read: impl FnOnce(Vec<u8>) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let (packed, _turn) = match known {
            Some(packed) => (packed, None),
            None => {
                let turn = self.0.large_reads.acquire().await.ok();
                (self.body(sha256).await?, turn)
            }
        };
        offload::run(packed.size * offload::PER_BYTE, move || packed.unpack().map(read)).await
    }

    /// Parses a stored file. `known` saves the query.
    pub(crate) async fn load_document(
        &self,
        kind: FileKind,
        version: Option<Version>,
        known: Option<CompressedBody>,
    ) -> Result<Document, StoreError> {
        let Some(version) = version else { return Ok(Document::None) };
        self.read_body(version.sha256, known, move |bytes| Document::parse(kind, &bytes, version.truncated)).await
    }

    async fn body(&self, sha256: Digest) -> Result<CompressedBody, StoreError> {
        self.transact(Mode::Read, move |tx| {
            Box::pin(async move {
                let query = Query::new("SELECT size, packed FROM bodies WHERE sha256 = $1").bytes(&sha256.0);
                let (size, bytes) = tx.all::<(i32, Vec<u8>)>(query).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
                Ok(CompressedBody { size: size as usize, bytes: bytes.into() })
            })
        })
        .await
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
    let rows = tx.all::<(Vec<u8>, i32, Vec<u8>)>(query).await?.into_iter();
    rows.map(|(sha256, size, bytes)| Ok((digest(sha256)?, CompressedBody { size: size as usize, bytes: bytes.into() })))
        .collect()
}

pub(super) async fn insert(tx: &mut Tx, mut files: Vec<(Digest, &CompressedBody)>) -> sqlx::Result<()> {
    // One order avoids deadlocks. The update that does nothing locks a known file against pruning.
    files.sort_unstable_by_key(|(sha256, _)| *sha256);
    files.dedup_by_key(|(sha256, _)| *sha256);
    let query = Query::new(
        "INSERT INTO bodies (sha256, size, packed) SELECT * FROM {batch} WHERE true
         ON CONFLICT (sha256) DO UPDATE SET size = excluded.size WHERE false",
    )
    .blobs("sha256", files.iter().map(|(sha256, _)| sha256.0.to_vec()))
    .ints("size", files.iter().map(|(_, packed)| packed.size as i64))
    .blobs("packed", files.iter().map(|(_, packed)| packed.bytes.to_vec()));
    tx.run(query).await
}
