//! Calls the service, and says in one line why a call failed.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueHint};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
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
const READ_TIMEOUT: Duration = Duration::from_secs(60);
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

/// The service gave no answer this time, and may later. Every other error of a call is a refusal, which is final.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(String);

/// The service's answers to a batch.
#[derive(Deserialize)]
struct Results<T> {
    results: Vec<T>,
}

#[derive(Deserialize)]
struct ListPage<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

/// A blocking client of the service.
pub struct Client {
    http: reqwest::Client,
    base: String,
    host: String,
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
            .read_timeout(READ_TIMEOUT + wait);
        // Loading the system's certificates takes longer than a whole call.
        let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        Ok(Client {
            http: builder.build()?,
            base: url[..url::Position::AfterPath].trim_end_matches('/').to_owned(),
            host: url.host_str().unwrap_or_default().to_owned(),
            // The worker notices that an idle connection has closed while this thread waits for input.
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
        })
    }
}

/// The secret in ROBOTSD_API_KEY, if there is one.
pub fn api_key() -> Option<String> {
    let key = std::env::var_os("ROBOTSD_API_KEY")?;
    Some(key.to_string_lossy().trim_ascii().to_owned()).filter(|key| !key.is_empty())
}

fn authorization() -> anyhow::Result<HeaderMap> {
    let Some(key) = api_key() else { return Ok(HeaderMap::new()) };
    let mut value = HeaderValue::try_from(format!("Bearer {key}"))
        .map_err(|_| anyhow!("ROBOTSD_API_KEY holds a control character; give the secret alone"))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base))
    }

    /// The service's host, as in a URL.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Succeeds if the service is ready.
    pub fn ready(&self) -> anyhow::Result<()> {
        let status = self.send(self.request(Method::GET, "/readyz").timeout(READY_TIMEOUT))?.status();
        if status == StatusCode::OK { Ok(()) } else { Err(self.not_robotsd(format_args!("status {status}"))) }
    }

    /// The JSON reply to a request.
    pub fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let response = self.send(request)?;
        let body = self.runtime.block_on(response.bytes()).map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&body).map_err(|_| self.not_robotsd("an unknown reply"))
    }

    pub fn text(&self, request: RequestBuilder) -> anyhow::Result<String> {
        self.runtime.block_on(self.send(request)?.text()).map_err(|error| self.unreachable(error))
    }

    /// Posts a batch of `count` items, and gives exactly as many results.
    pub fn batch<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        count: usize,
    ) -> anyhow::Result<Vec<T>> {
        let Results { results } = self.call(self.request(Method::POST, path).json(body))?;
        if results.len() == count { Ok(results) } else { Err(self.not_robotsd("the wrong number of results")) }
    }

    /// The first `most` items of a list, a page at a time.
    pub fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        mut most: usize,
    ) -> impl Iterator<Item = anyhow::Result<Vec<T>>> {
        let mut cursor: Option<String> = None;
        std::iter::from_fn(move || {
            if most == 0 {
                return None;
            }
            let request = self.request(Method::GET, path).query(query).query(&[("limit", most.min(PAGE))]);
            let page = self.call::<ListPage<T>>(request.query(&[("cursor", &cursor)]));
            match &page {
                Ok(ListPage { items, next_cursor: Some(next) }) => {
                    cursor = Some(next.clone());
                    most = most.saturating_sub(items.len());
                }
                _ => most = 0,
            }
            Some(page.map(|page| page.items))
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
        if response.status().is_success() { Ok(response) } else { Err(self.failure(response)) }
    }

    /// Tells a refusal from an outage. A gateway in front of the service also answers 4xx, as while it has no route
    /// during a deployment, so only a 4xx with the service's own media type for errors is a refusal.
    fn failure(&self, response: Response) -> anyhow::Error {
        let base = &self.base;
        let status = response.status();
        let detail = self.problem_detail(response);
        match (status.as_u16(), detail) {
            (408 | 429 | 500.., detail) => {
                let cause = detail.unwrap_or(status.to_string());
                Outage(format!("the service at {base} cannot answer: {cause}")).into()
            }
            (401, Some(_)) => {
                anyhow!("the service at {base} needs a key that it knows; set ROBOTSD_API_KEY to its secret")
            }
            (403, Some(detail)) => anyhow!("the service at {base} refuses: {detail}; check ROBOTSD_API_KEY"),
            (400..500, Some(detail)) => anyhow!(detail),
            _ => self.not_robotsd(format_args!("status {status}")),
        }
    }

    /// The cause that a response names, if its media type is that of RFC 9457.
    fn problem_detail(&self, response: Response) -> Option<String> {
        let content_type = response.headers().get(CONTENT_TYPE)?.to_str().ok()?;
        let media_type = content_type.split(';').next()?.trim();
        if !media_type.eq_ignore_ascii_case("application/problem+json") {
            return None;
        }
        let status = response.status();
        let problem = self.runtime.block_on(response.json::<Problem>());
        Some(problem.map_or(status.to_string(), |problem| problem.detail))
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let base = &self.base;
        let error = anyhow::Error::from(error.without_url());
        let cause = error.root_cause();
        Outage(format!("no answer from {base}: {cause}; check that robotsd runs there (ROBOTSD_URL)")).into()
    }

    /// The outage for a reply that robotsd would not give.
    pub fn not_robotsd(&self, reply: impl std::fmt::Display) -> anyhow::Error {
        Outage(format!("{} does not answer as robotsd does ({reply}); check ROBOTSD_URL", self.base)).into()
    }
}
