//! One request, from the client's head to the start of the site's answer.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{EXPECT, PROXY_AUTHORIZATION};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Version};
use tokio::time::{Instant, timeout};

use super::connection::{ProxyClient, Upgrade};
use super::destination::Destination;
use super::identity::Identity;
use super::metrics::RequestOutcome;
use super::permit::HeldPermit;
use super::pool::SiteConnection;
use super::refusal::{Refusal, SiteError, SiteErrorKind};
use super::site::{SendError, SiteRequest};
use super::site_body::SiteBody;
use super::subresources::{self, BrowserKey};
use super::websocket::WebSocket;
use super::{Proxy, headers, purpose};
use crate::fetch::{DialFailure, DialRoute};
use crate::formats::url::Origin;
use crate::model::attempt::Failure;
use crate::model::decision::{Decision, Reason, Unavailable, Verdict};
use crate::model::signing::SignatureHeader;

/// The proxy's own answer or the site's.
pub type ProxyResponse = Response<Either<Full<Bytes>, SiteBody>>;

struct ProxiedRequest<'a> {
    proxy: &'a Arc<Proxy>,
    client: &'a ProxyClient,
    identity: Identity,
    request: SiteRequest,
    /// Whether it counts as part of a page that the client has just loaded.
    is_subresource: bool,
}

/// The head of a site's answer, and what the rest of it holds on to.
struct StartedResponse {
    response: Response<Incoming>,
    connection: SiteConnection,
    permit: HeldPermit,
}

pub async fn forward(
    proxy: &Arc<Proxy>,
    client: &ProxyClient,
    request: Request<Incoming>,
) -> Result<ProxyResponse, Refusal> {
    let (head, body) = request.into_parts();
    let waits_to_send_body = head.headers.contains_key(EXPECT);
    let mut body = Some(body).filter(|body| !body.is_end_stream());
    let result = visit(proxy, client, head, &mut body).await;
    // Closing a connection with unread bytes resets it, and the client might never see why it was refused.
    if let Some(mut unsent) = body.filter(|_| !waits_to_send_body) {
        tokio::spawn(timeout(proxy.config.timeout, async move { while let Some(Ok(_)) = unsent.frame().await {} }));
    }
    result
}

/// Takes the body only when it is sent.
async fn visit(
    proxy: &Arc<Proxy>,
    client: &ProxyClient,
    mut head: Parts,
    body: &mut Option<Incoming>,
) -> Result<ProxyResponse, Refusal> {
    let credentials = match &client.tunnel {
        Some(tunnel) => tunnel.credentials.as_ref(),
        None => head.headers.get(PROXY_AUTHORIZATION),
    };
    let identity = Identity::of(&proxy.access, credentials, &head.headers)?;
    let destination = Destination::of(&head.uri, &head.headers, client.tunnel.as_ref().map(|tunnel| &tunnel.target))?;
    if proxy.sites.dialler.leads_to_self(Origin::host_of(destination.origin.as_str()), destination.port).await {
        return Err(Refusal::decided(&identity.caller, &destination.url, blocked_address()));
    }
    let client_upgrade = head.extensions.remove::<OnUpgrade>();

    let agent = identity.caller.agent.name().to_owned();
    let browser = BrowserKey { address: client.address, agent, key: identity.key.clone() };
    let is_page = !subresources::is_subresource(&head.headers);
    let is_subresource = !is_page && proxy.allowances.spend(&browser, Instant::now());
    let visit = ProxiedRequest { proxy, client, identity, request: SiteRequest { head, destination }, is_subresource };

    let answer = visit.exchange(body).await?;
    if is_page && proxy.config.subresources {
        proxy.allowances.grant(browser, Instant::now());
    }
    let response = match answer.response.status() {
        StatusCode::SWITCHING_PROTOCOLS => visit.open_websocket(answer, client_upgrade).await?,
        _ => visit.pass_on(answer).await?,
    };
    proxy.metrics.count(RequestOutcome::Forwarded);
    Ok(response)
}

fn blocked_address() -> Decision {
    Decision::new(Verdict::Deny, Reason::BlockedAddress)
}

impl ProxiedRequest<'_> {
    /// A site may close an idle connection just as a request is sent on it. So only a request that is safe to repeat
    /// uses one (RFC 9110 9.2.2). It is repeated under a new permit, since the site may have seen it.
    async fn exchange(&self, body: &mut Option<Incoming>) -> Result<StartedResponse, Refusal> {
        let origin = &self.request.destination.origin;
        let limit = self.proxy.config.timeout;
        let has_body = body.is_some();
        let is_repeatable = self.request.head.method.is_idempotent() && !has_body && !self.request.opens_websocket();
        let mut may_reuse = is_repeatable;
        loop {
            let mut permit = self.take_permit().await?;
            let idle = if may_reuse { self.proxy.sites.take_idle(origin) } else { None };
            let is_reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.dial(&mut permit)).await?,
            };
            connection.is_reusable = is_repeatable;
            match self.request.send(&mut connection, &self.signature(), body.take(), limit).await {
                Ok(response) => {
                    permit.note_answer(&response);
                    return Ok(StartedResponse { response, connection, permit });
                }
                Err(SendError::Client(refusal)) => return Err(refusal),
                Err(SendError::Site(error)) if is_reused && error.kind == SiteErrorKind::ConnectionTerminated => {
                    may_reuse = false;
                }
                Err(SendError::Site(error)) => {
                    // A client that stalls its upload must not get the host paused for everyone, nor must an
                    // upstream proxy that breaks off.
                    if !has_body && !matches!(connection.route, DialRoute::UpstreamProxy { .. }) {
                        permit.note_failure();
                    }
                    return Err(Refusal::Site(error));
                }
            }
        }
    }

    /// A client that leaves gives up its place in the queue.
    async fn take_permit(&self) -> Result<HeldPermit, Refusal> {
        tokio::select! {
            biased;
            () = self.client.socket.closed() => Err(Refusal::bad_request("the client closed its connection before its turn")),
            permit = HeldPermit::take(self.proxy, &self.identity, &self.request.destination, self.is_subresource) => permit,
        }
    }

    /// Made last of all, so that no wait for a turn or a connection uses up its time.
    fn signature(&self) -> Vec<SignatureHeader> {
        if !self.identity.may_sign {
            return Vec::new();
        }
        let SiteRequest { head, destination } = &self.request;
        self.proxy.service.sign_request(&self.identity.caller.agent, head.method.as_str(), &destination.url)
    }

    async fn dial(&self, permit: &mut HeldPermit) -> Result<SiteConnection, Refusal> {
        let Destination { origin, url, .. } = &self.request.destination;
        let refuse = |decision: Decision| Refusal::decided(&self.identity.caller, url, decision);
        let slot = self.proxy.sites.free_slot().ok_or_else(|| refuse(Unavailable::Overloaded.into()))?;
        match self.proxy.sites.dial(origin, self.request.opens_websocket(), slot).await {
            Ok(connection) => Ok(connection),
            Err(DialFailure { failure: Failure::Blocked(_), .. }) => Err(refuse(blocked_address())),
            Err(DialFailure { failure, is_site_at_fault }) => {
                if is_site_at_fault {
                    permit.note_failure();
                }
                Err(Refusal::Site(SiteError::of_dial(&failure)))
            }
        }
    }

    async fn pass_on(&self, answer: StartedResponse) -> Result<ProxyResponse, Refusal> {
        let StartedResponse { response, connection, permit } = answer;
        // The client would take this for a refusal of its own key.
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            let message = "the site or the upstream proxy (ROBOTSD_PROXY) asks for proxy credentials";
            return Err(Refusal::site(SiteErrorKind::HttpProtocolError, message));
        }
        if headers::has_other_transfer_coding(response.headers()) {
            return Err(Refusal::site(SiteErrorKind::HttpProtocolError, "its transfer coding is not chunked"));
        }
        let (mut head, body) = response.into_parts();
        let mut body = SiteBody::new(self.proxy.clone(), &head, body, connection, permit);
        if let Some(purpose) = self.identity.caller.purpose {
            let url = &self.request.destination.url;
            let check = purpose::check(self.proxy, &self.identity.caller, purpose, url, &head, &mut body);
            Box::pin(check).await?;
        }
        head.version = Version::HTTP_11;
        head.headers = headers::end_to_end(&head.headers);
        Ok(Response::from_parts(head, Either::Right(body)))
    }

    /// The permit covers only the handshake.
    async fn open_websocket(
        &self,
        mut answer: StartedResponse,
        client_upgrade: Option<OnUpgrade>,
    ) -> Result<ProxyResponse, Refusal> {
        let is_agreed = self.request.opens_websocket() && headers::names_websocket(answer.response.headers());
        let Some(client_upgrade) = client_upgrade.filter(|_| is_agreed) else {
            return Err(Refusal::site(SiteErrorKind::HttpProtocolError, "it switched to a protocol not asked for"));
        };
        let site = hyper::upgrade::on(&mut answer.response).await;
        let site = site.map_err(|error| Refusal::site(SiteErrorKind::ConnectionTerminated, error))?;
        self.client.upgrade_to(Upgrade::WebSocket(WebSocket {
            client: client_upgrade,
            site,
            _connection: answer.connection,
        }));

        let mut response = answer.response.map(|_| Either::Left(Full::default()));
        *response.headers_mut() = headers::end_to_end(response.headers());
        headers::add_websocket_upgrade(response.headers_mut());
        Ok(response)
    }
}
