//! Signs requests so that a site can tell who sent them: Web Bot Auth (draft-ietf-webbotauth-httpsig-protocol-01),
//! which is a profile of HTTP Message Signatures (RFC 9421).

mod agent;
mod directory;
mod key;
mod message;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sfv::{integer, key_ref, string_ref};
use url::{Position, Url};
use utoipa::ToSchema;

pub use agent::{DIRECTORY_PATH, SignatureAgent, SignatureForm};
pub use directory::{KeyDirectory, SignedDirectory};
pub use key::SigningKey;

use crate::base::time::{MINUTE, Millis, Moment, SECOND};
use crate::formats::url::path_as_sent;
use message::{Component, Parameter};

/// Leaves room for a slow connection, and for a site whose clock is ahead.
pub const MIN_LIFETIME: Millis = MINUTE;

/// An upper bound on the JSON of a request's three headers.
pub const MAX_HEADER_BYTES: usize = 1024 + agent::MAX_URL_BYTES;

const LABEL: &str = "sig1";

/// One header line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SignatureHeader {
    /// Its name.
    #[schema(example = "Signature-Agent")]
    pub name: String,
    /// Its value.
    #[schema(example = "\"https://bot.example\"")]
    pub value: String,
}

impl SignatureHeader {
    fn new(name: &str, value: String) -> Self {
        Self { name: name.to_owned(), value }
    }
}

/// What one crawler signs with.
pub struct Signer {
    pub key: SigningKey,
    /// Published beside `key`, while one key replaces another.
    pub other_keys: Vec<SigningKey>,
    pub agent: SignatureAgent,
}

pub struct RequestToSign<'a> {
    /// Unknown for a permit, whose signature then holds for any method.
    pub method: Option<&'a str>,
    pub url: &'a str,
    pub now: Moment,
    pub lifetime: Millis,
}

struct Validity {
    created: Moment,
    expires: Moment,
}

impl Signer {
    /// The headers to send, or nothing unless the URL is `https`: anyone on the way could copy them (section 6.1).
    ///
    /// They cover `@target-uri` and not `@path` with `@query`, which verifiers read in different ways for a URL that
    /// has no query.
    pub fn sign(&self, request: &RequestToSign<'_>) -> Option<Vec<SignatureHeader>> {
        let url = Url::parse(request.url).ok().filter(|url| url.scheme() == "https")?;
        let authority = authority_of(&url);
        let target = ["https://", authority, path_as_sent(&url, written_path(request.url))].concat();
        let mut components = vec![Component::new("@authority", authority), Component::new("@target-uri", &target)];
        components.extend(request.method.map(|method| Component::new("@method", method)));

        let validity = Validity { created: request.now, expires: request.now + request.lifetime.max(MIN_LIFETIME) };
        let mut nonce = [0; 64];
        aws_lc_rs::rand::fill(&mut nonce).expect("the system has a source of random bytes");
        Some(self.headers(LABEL, components, &validity, &BASE64_STANDARD.encode(nonce)))
    }

    pub fn published_keys(&self) -> impl Iterator<Item = &SigningKey> {
        std::iter::once(&self.key).chain(&self.other_keys)
    }

    fn headers<'a>(
        &'a self,
        label: &'a str,
        mut components: Vec<Component<'a>>,
        validity: &Validity,
        nonce: &str,
    ) -> Vec<SignatureHeader> {
        components.push(self.agent.component(label));
        let parameters = [
            validity.created(),
            (key_ref("keyid"), string_ref(self.key.id()).into()),
            (key_ref("alg"), string_ref("ed25519").into()),
            validity.expires(),
            (key_ref("nonce"), string_ref(nonce).into()),
            (key_ref("tag"), string_ref("web-bot-auth").into()),
        ];
        let signature = message::sign(&self.key, label, &components, &parameters);
        vec![
            SignatureHeader::new("Signature-Agent", self.agent.header(label)),
            SignatureHeader::new("Signature-Input", signature.input),
            SignatureHeader::new("Signature", signature.value),
        ]
    }
}

impl Validity {
    fn created(&self) -> Parameter<'static> {
        (key_ref("created"), integer(self.created.0 / SECOND).into())
    }

    /// Rounded up, so that the signature outlasts a lease.
    fn expires(&self) -> Parameter<'static> {
        (key_ref("expires"), integer((self.expires.0 + SECOND - 1) / SECOND).into())
    }
}

/// In lower case, with the port only if it is not the default (RFC 9421 2.2.3).
fn authority_of(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// The path and query as the caller wrote them. It is empty if they cannot go into a request line like that.
fn written_path(url: &str) -> &str {
    let without_fragment = url.split('#').next().unwrap_or_default();
    let after_scheme = without_fragment.split_once("://").unwrap_or_default().1;
    let path = after_scheme.trim_start_matches(|character| character != '/');
    if path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "" }
}
