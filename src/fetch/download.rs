//! One guarded request whose body is written out as it arrives, for files too large to hold, such as sitemaps.

use std::io::Write;
use std::time::Instant;

use reqwest::header;
use url::Url;

use super::{Fetcher, redirect, request_failure, signing};
use crate::model::attempt::Failure;
use crate::model::record::Cause;
use crate::model::signing::SignatureHeader;

/// How a site answered.
pub struct DownloadResult {
    pub status: u16,
    pub retry_after: Option<String>,
    /// Where a redirect leads. It is not followed, since each hop may need a permit of its own.
    pub redirect: Option<Url>,
}

impl Fetcher {
    /// Writes the body of a 200 to `output` as it was sent, which may be gzipped. One over `max_bytes` is a failure.
    pub async fn download(
        &self,
        url: &Url,
        signature: &[SignatureHeader],
        output: &mut impl Write,
        max_bytes: u64,
    ) -> Result<DownloadResult, Failure> {
        let download = self.download_without_deadline(url, signature, output, max_bytes);
        tokio::time::timeout(self.config.timeout, download).await.unwrap_or_else(|_| Err(self.timed_out()))
    }

    async fn download_without_deadline(
        &self,
        url: &Url,
        signature: &[SignatureHeader],
        output: &mut impl Write,
        max_bytes: u64,
    ) -> Result<DownloadResult, Failure> {
        self.check_address(url, Instant::now()).await?;
        let request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "gzip");
        let mut response = self.send(signing::with_headers(request, signature), None).await?;
        let status = response.status().as_u16();
        let headers = response.headers();
        let retry_after = headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let is_redirect = matches!(status, 301 | 302 | 303 | 307 | 308);
        let redirect = is_redirect.then(|| redirect::target(url, headers)).transpose()?;

        let mut size = 0;
        while status == 200
            && let Some(chunk) = response.chunk().await.map_err(|error| request_failure(&error.without_url(), false))?
        {
            size += chunk.len() as u64;
            if size > max_bytes {
                return Err(Failure::new(Cause::Body, format!("the body passes the limit of {} MiB", max_bytes >> 20)));
            }
            output
                .write_all(&chunk)
                .map_err(|error| Failure::new(Cause::Body, format!("cannot save the body: {error}")))?;
        }
        Ok(DownloadResult { status, retry_after, redirect })
    }
}
