//! The path and query that go into a request line.

use url::{Position, Url};
use urlencoding::decode_binary;

/// The parser resolves dot segments and backslashes. Where it only added escapes to `written`, the client's spelling is
/// kept, since a signature may depend on it.
pub fn path_as_sent<'a>(url: &'a Url, written: &'a str) -> &'a str {
    let resolved = &url[Position::BeforePath..Position::AfterQuery];
    if decode_binary(resolved.as_bytes()) == decode_binary(written.as_bytes()) { written } else { resolved }
}
