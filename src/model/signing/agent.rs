//! The `Signature-Agent` header, which tells a site where the public keys are.

use serde::Deserialize;
use sfv::{ItemSerializer, key_ref, string_ref};
use url::Url;

use super::message::Component;

pub(super) const MAX_URL_BYTES: usize = 512;

pub const DIRECTORY_PATH: &str = "/.well-known/http-message-signatures-directory";

/// The two ways to write the header. No value is valid in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignatureForm {
    /// `"https://bot.example"`, the only form that Cloudflare accepts.
    #[default]
    String,
    /// `sig1="https://bot.example"`, which the draft requires.
    Dictionary,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("it must be an https:// URL of at most {MAX_URL_BYTES} ASCII characters, without a password or a fragment")]
pub struct SignatureAgentError;

pub struct SignatureAgent {
    /// The URL as the operator wrote and registered it, as a structured string.
    quoted_url: String,
    directory_url: Url,
    form: SignatureForm,
}

impl SignatureAgent {
    pub fn parse(text: &str, form: SignatureForm) -> Result<Self, SignatureAgentError> {
        let mut url = Url::parse(text).map_err(|_| SignatureAgentError)?;
        let is_plain = text.len() <= MAX_URL_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_plain || !text.starts_with("https://") || url.authority().contains('@') || url.fragment().is_some() {
            return Err(SignatureAgentError);
        }
        if url.path() == "/" {
            url.set_path(DIRECTORY_PATH);
        }
        Ok(Self { quoted_url: ItemSerializer::new(string_ref(text)).finish(), directory_url: url, form })
    }

    /// Where verifiers fetch the keys.
    pub fn directory_url(&self) -> &Url {
        &self.directory_url
    }

    pub(super) fn header(&self, label: &str) -> String {
        match self.form {
            SignatureForm::String => self.quoted_url.clone(),
            SignatureForm::Dictionary => format!("{label}={}", self.quoted_url),
        }
    }

    pub(super) fn component<'a>(&'a self, label: &'a str) -> Component<'a> {
        let parameter = match self.form {
            SignatureForm::String => None,
            SignatureForm::Dictionary => Some((key_ref("key"), string_ref(label).into())),
        };
        Component { name: "signature-agent", parameter, value: &self.quoted_url }
    }
}
