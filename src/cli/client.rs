//! Calls the service, and says in one line why a call failed.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueHint};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::formats::url::web_url;
use crate::server::api::Problem;

const DEFAULT_URL: &str = "http://127.0.0.1:9309";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READY_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the service may be silent, beyond any wait that it was asked for.
const PATIENCE: Duration = Duration::from_secs(60);
/// The most items that the service puts on a page.
const PAGE: usize = 1000;

/// Where the service is. The key has no flag, since other users can read a process's arguments.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Connection {
    /// The service's address. If it needs a key, set ROBOTSD_API_KEY
    #[arg(long, env = "ROBOTSD_URL", hide_env_values = true, default_value = DEFAULT_URL, value_name = "URL", value_hint = ValueHint::Url, display_order = 100)]
    service: String,
}

/// The service gave no answer this time, and may later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// The service's answers to a batch.
#[derive(Deserialize)]
struct Results<T> {
    results: Vec<T>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

/// A blocking client of the service.
pub struct Client {
    http: reqwest::Client,
    base: String,
    runtime: Runtime,
}

impl Connection {
    pub fn open(&self) -> anyhow::Result<Client> {
        self.open_waiting(Duration::ZERO)
    }

    /// A client for calls that ask the service to wait this long.
    pub fn open_waiting(&self, wait: Duration) -> anyhow::Result<Client> {
        let address = Some(self.service.trim()).filter(|address| !address.is_empty()).unwrap_or(DEFAULT_URL);
        let url = web_url(address, None);
        let url = url.with_context(|| format!("ROBOTSD_URL or --service must be a URL like {DEFAULT_URL}"))?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "ROBOTSD_URL or --service holds credentials; remove them, and give the key as ROBOTSD_API_KEY"
        );
        let builder = reqwest::Client::builder()
            .user_agent(crate::fetch::USER_AGENT)
            .default_headers(authorization()?)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(PATIENCE + wait);
        // Loading the system's certificates takes longer than a whole call.
        let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        Ok(Client {
            http: builder.build()?,
            base: url[..url::Position::AfterPath].trim_end_matches('/').to_owned(),
            // The worker notices that an idle connection has closed while this thread waits for input.
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
        })
    }
}

fn authorization() -> anyhow::Result<HeaderMap> {
    let key = std::env::var_os("ROBOTSD_API_KEY").unwrap_or_default();
    let key = key.as_encoded_bytes().trim_ascii();
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", key].concat())
        .map_err(|_| anyhow!("ROBOTSD_API_KEY holds a control character; give the secret alone"))?;
    value.set_sensitive(true);
    Ok((!key.is_empty()).then_some((AUTHORIZATION, value)).into_iter().collect())
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base))
    }

    /// Succeeds if the service is ready.
    pub fn ready(&self) -> anyhow::Result<()> {
        let status = self.send(self.request(Method::GET, "/readyz").timeout(READY_TIMEOUT))?.status();
        if status == StatusCode::OK { Ok(()) } else { Err(self.stranger(format_args!("status {status}"))) }
    }

    /// The JSON reply to a request.
    pub fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let response = self.send(request)?;
        let body = self.runtime.block_on(response.bytes()).map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&body).map_err(|_| self.stranger("an unknown reply"))
    }

    /// Posts a batch of `count` items, and gives exactly as many results.
    pub fn batch<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        count: usize,
    ) -> anyhow::Result<Vec<T>> {
        let Results { results } = self.call(self.request(Method::POST, path).json(body))?;
        if results.len() == count { Ok(results) } else { Err(self.stranger("the wrong number of results")) }
    }

    /// The first `most` items of a list, a page at a time.
    pub fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        mut most: usize,
    ) -> impl Iterator<Item = anyhow::Result<Vec<T>>> {
        let mut next: Option<Option<String>> = Some(None);
        std::iter::from_fn(move || {
            let cursor = next.take().filter(|_| most > 0)?;
            let request = self.request(Method::GET, path).query(query).query(&[("limit", most.min(PAGE))]);
            Some(self.call(request.query(&[("cursor", cursor)])).map(|Page { items, next_cursor }| {
                (next, most) = (next_cursor.map(Some), most.saturating_sub(items.len()));
                items
            }))
        })
    }

    /// The next bytes of a response, or none at its proper end.
    pub fn chunk(&self, response: &mut Response) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self.runtime.block_on(response.chunk()).map_err(|error| self.unreachable(error))?.map(Vec::from))
    }

    /// The response to a request, if that succeeds.
    pub fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response =
            self.runtime.block_on(async { request.send().await }).map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let detail = self.runtime.block_on(response.json::<Problem>()).ok().map(|problem| problem.detail);
        let base = &self.base;
        Err(match (status.as_u16(), detail) {
            (408 | 429 | 500.., detail) => {
                Unavailable(format!("the service at {base} cannot answer: {}", detail.unwrap_or(status.to_string())))
                    .into()
            }
            (401, Some(_)) => {
                anyhow!("the service at {base} needs a key that it knows; set ROBOTSD_API_KEY to its secret")
            }
            (403, Some(detail)) => anyhow!("the service at {base} refuses: {detail}; check ROBOTSD_API_KEY"),
            (_, Some(detail)) => anyhow!(detail),
            (_, None) => self.stranger(format_args!("status {status}")),
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let (base, error) = (&self.base, anyhow::Error::from(error.without_url()));
        let cause = error.root_cause();
        Unavailable(format!("no answer from {base}: {cause}; check that robotsd runs there (ROBOTSD_URL)")).into()
    }

    /// The error for a reply that robotsd would not give.
    pub fn stranger(&self, reply: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{} does not answer as robotsd does ({reply}); check ROBOTSD_URL", self.base)
    }
}
