//! What changed between two versions of a file.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use similar::TextDiff;
use utoipa::ToSchema;

use crate::base::offload;
use crate::formats::compare::Comparison;
use crate::formats::robots::lines::Source;
use crate::model::document::Document;
use crate::model::file_state::SiteAnswer;
use crate::model::record::FetchRecord;
use crate::model::resource::FileKind;
use crate::store::{BodyError, Store};

/// Past this, the text diff settles for a longer but still correct result.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// The difference between a version and the last other one before it.
#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    /// The later record.
    pub fetch_id: i64,
    /// Whether that record brought the change. If false, it only repeated a version that an earlier record brought.
    /// Left out as on the record.
    pub changed: Option<bool>,
    /// The last record of the version before. Without one, the comparison is with an empty file.
    pub previous_fetch_id: Option<i64>,
    /// Whether any agent is told something else.
    pub rules_changed: bool,
    /// A unified diff of the lines.
    #[schema(example = "--- fetch 811\n+++ fetch 812\n@@ -1 +1,2 @@\n User-agent: *\n+Disallow: /shop\n")]
    pub text: String,
    /// The differences in meaning.
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// Compares `fetch`, whose definite answer was `answer`, with the version before it.
pub async fn diff(
    store: &Store,
    fetch: &FetchRecord,
    answer: SiteAnswer,
    changed: Option<bool>,
) -> Result<Diff, BodyError> {
    let previous = store.version_before(fetch).await?;
    let from = previous.as_ref().and_then(FetchRecord::answer).unwrap_or(SiteAnswer::Absent);
    let kind = fetch.resource.kind();
    let old = read(store, kind, from).await?;
    let new = read(store, kind, answer).await?;
    let fetch_id = fetch.id;
    let previous_fetch_id = previous.map(|previous| previous.id);
    let cost = (old.text.len() + new.text.len()).saturating_pow(2);
    let job = move || {
        let old_name = previous_fetch_id.map_or("nothing".into(), |id| format!("fetch {id}"));
        let lines = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old.text, &new.text);
        let text = lines.unified_diff().header(&old_name, &format!("fetch {fetch_id}")).to_string();
        let comparison = old.document.compare(from, &new.document, answer);
        Diff { fetch_id, changed, previous_fetch_id, rules_changed: !comparison.is_empty(), text, comparison }
    };
    Ok(offload::run(cost, job).await)
}

/// One side of a comparison. A missing file is empty.
#[derive(Default)]
struct Side {
    text: String,
    document: Document,
}

async fn read(store: &Store, kind: FileKind, answer: SiteAnswer) -> Result<Side, BodyError> {
    let Some(version) = answer.version() else { return Ok(Side::default()) };
    let read = move |bytes: Vec<u8>| {
        let text = String::from_utf8_lossy(Source::new(&bytes, version.truncated).bytes()).into_owned();
        Side { text, document: Document::parse(kind, &bytes, version.truncated) }
    };
    store.read_body(version.sha256, None, read).await
}
