//! URLs, origins and hosts, each in the one spelling that is matched and stored.

pub(super) mod escape;
mod origin;
mod sent_path;
mod target;

pub(crate) use escape::escaped_byte;
pub(crate) use origin::web_url;
pub use origin::{Host, Origin, UrlError};
pub use sent_path::path_as_sent;
pub use target::{MAX_URL_BYTES, Target};
