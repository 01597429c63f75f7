//! Failures whose cause alone would not tell an operator what to do.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::record::Cause;

/// A closer description of why a site was unreachable. Its text is the `detail` of a decision.
// The names are stored in records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    #[error(
        "the certificate's issuer is unknown: the site omits an intermediate certificate or uses a private authority; \
         add that certificate to ROBOTSD_CA_FILE"
    )]
    UnknownIssuer,
    #[error("the site's certificate has expired or is not valid yet")]
    ExpiredCertificate,
    #[error("the site's certificate is for another name")]
    WrongCertificateName,
    #[error("the site's certificate is invalid, for instance self-signed or signed with an obsolete algorithm")]
    InvalidCertificate,
    #[error("the site refused the TLS handshake, usually because it has only old ciphers or a version below TLS 1.2")]
    OldTls,
    #[error("the TLS handshake broke off: the port may not speak TLS, or only old versions and ciphers")]
    TlsHandshake,
    #[error("the upstream proxy could not be reached or opened no tunnel; check ROBOTSD_PROXY and its password")]
    ProxyConnection,
    #[error("a proxy answered with an error of its own, which says nothing about the site")]
    ProxyError,
    #[error(
        "a 401 or 403 over plain http may come from the upstream proxy and not from the site, so it is not believed; \
         check the password and filters of ROBOTSD_PROXY, or ask about the https URL"
    )]
    RefusalBehindProxy,
    #[error("the site's answer is not valid HTTP")]
    MalformedAnswer,
    #[error("the site sent only a part of the file, as its Content-Range header says")]
    PartialFile,
    #[error("the site sent a web page in place of the file that it served before")]
    WebPage,
}

impl Diagnosis {
    pub fn cause(self) -> Cause {
        match self {
            Self::UnknownIssuer
            | Self::ExpiredCertificate
            | Self::WrongCertificateName
            | Self::InvalidCertificate
            | Self::OldTls
            | Self::TlsHandshake => Cause::Tls,
            Self::ProxyConnection => Cause::Connect,
            Self::ProxyError | Self::RefusalBehindProxy => Cause::Status,
            Self::MalformedAnswer | Self::PartialFile => Cause::Body,
            Self::WebPage => Cause::Challenge,
        }
    }
}
