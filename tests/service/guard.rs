//! The address guard. 127.0.0.1 stands for a public address here, and 127.0.0.2 for one that is not.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use robotsd::fetch::{FetchConfig, Fetcher, Guard, LookupError};
use robotsd::model::attempt::{self, Failure};
use robotsd::model::record::Cause;
use serde_json::json;
use tokio::net::{TcpSocket, TcpStream};

use crate::assert_has;
use crate::support::*;

const OUTSIDE: [u8; 4] = [127, 0, 0, 1];
const INSIDE: [u8; 4] = [127, 0, 0, 2];

fn config(lookup: impl Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync + 'static) -> FetchConfig {
    FetchConfig {
        user_agent: "a".into(),
        timeout: Duration::from_secs(10),
        guard: Guard::new(vec![IpAddr::from(OUTSIDE).into()]),
        lookup: Arc::new(lookup),
        max_lookups: 2,
        proxy: None,
        extra_roots: Vec::new(),
    }
}

fn fetcher(lookup: impl Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync + 'static) -> Fetcher {
    Fetcher::new(config(lookup)).unwrap()
}

#[tokio::test]
async fn by_default_loopback_is_never_dialled_and_no_override_changes_that() {
    let site = Site::new("");
    let service = Service::start(&[("allow_networks", "")]).await;
    service.add_override(json!({"host": site.host, "action": "allow"})).await;
    for origin in [site.origin.clone(), format!("http://127.0.0.1:{}", site.port)] {
        assert_has!(service.check(&origin).await, {"verdict": "deny", "reason": "blocked_address"});
        assert_has!(service.records(&origin).await, [{"outcome": "blocked"}]);
    }
    assert_eq!(site.hits(), 0);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs 127.0.0.2")]
async fn no_spelling_and_no_redirect_reaches_an_address_that_is_not_public() {
    let inside = Site::at("127.0.0.2", None);
    let origins = ["127.0.0.2", "0x7f.2", "2130706434", "[::ffff:127.0.0.2]"]
        .map(|host| format!("http://{host}:{}/", inside.port));
    let redirecting = origins.clone().map(|origin| Site::new(Reply::redirect(&origin)).origin);
    for decision in Service::start(&[]).await.check_all(&[origins, redirecting].concat()).await {
        assert_has!(decision, {"verdict": "deny", "reason": "blocked_address"});
    }
    assert_eq!(inside.hits(), 0);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs 127.0.0.2")]
async fn a_name_that_changes_its_address_is_judged_on_each_hop() {
    let (inside, site) = (Site::at("127.0.0.2", None), Site::new(""));
    site.serve(Reply::redirect(&format!("http://moving.test:{}/", inside.port)));
    let lookups = AtomicUsize::new(0);
    let fetcher =
        fetcher(move |_| Ok(vec![if lookups.fetch_add(1, Ordering::Relaxed) == 0 { OUTSIDE } else { INSIDE }.into()]));
    assert!(matches!(
        fetcher.fetch(&format!("http://moving.test:{}/robots.txt", site.port), None).await.result,
        Err(Failure::Blocked(_))
    ));

    let mixed = self::fetcher(|_| Ok(vec![INSIDE.into(), OUTSIDE.into()]));
    assert!(matches!(
        mixed.fetch(&format!("http://mixed.test:{}/", inside.port), None).await.result,
        Err(Failure::Unreachable { cause: Cause::Connect, .. })
    ));
    assert_eq!((site.hits(), inside.hits()), (1, 0));
}

async fn cause_of_failure(fetcher: &Fetcher, url: &str) -> Cause {
    match fetcher.fetch(url, None).await.result {
        Err(Failure::Unreachable { cause, .. }) => cause,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_missing_name_is_told_from_a_failing_resolver() {
    let missing = fetcher(|_| Err(LookupError::NoSuchHost));
    assert_eq!(cause_of_failure(&missing, "http://a.test/").await, Cause::NoSuchHost);
    let failing = fetcher(|_| Err(LookupError::Failed("try again".into())));
    assert_eq!(cause_of_failure(&failing, "http://a.test/").await, Cause::Dns);
}

/// A resolver that answers nothing until this is dropped.
struct SilentResolver {
    config: FetchConfig,
    queries: Arc<AtomicUsize>,
    _release: mpsc::Sender<()>,
}

impl SilentResolver {
    fn new() -> Self {
        let (release, released) = mpsc::channel();
        let released = Mutex::new(released);
        let queries = Arc::new(AtomicUsize::new(0));
        let counter = queries.clone();
        let config = config(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            let _ = released.lock().unwrap().recv();
            Err(LookupError::Failed("no answer".into()))
        });
        Self { config, queries, _release: release }
    }
}

#[tokio::test]
async fn look_ups_that_hang_take_a_bounded_number_of_threads() {
    let resolver = SilentResolver::new();
    let fetcher = Fetcher::new(FetchConfig { timeout: Duration::from_secs(1), ..resolver.config.clone() }).unwrap();
    let fetches = (0..6).map(|_| cause_of_failure(&fetcher, "http://a.test/"));
    assert_eq!(futures_util::future::join_all(fetches).await, [Cause::Timeout; 6]);
    eventually("two look-ups", async || resolver.queries.load(Ordering::Relaxed) >= 2).await;
    assert_eq!(resolver.queries.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn behind_a_proxy_a_resolver_that_drops_queries_leaves_time_for_the_fetch() {
    let proxy = Site::new("");
    proxy.serve_at("http://a.test/robots.txt", RULES);
    let resolver = SilentResolver::new();
    let proxy = Some(format!("http://127.0.0.1:{}", proxy.port).parse().unwrap());
    let fetcher = Fetcher::new(FetchConfig { proxy, ..resolver.config.clone() }).unwrap();
    let result = fetcher.fetch("http://a.test/robots.txt", None).await.result;
    assert!(matches!(result, Ok(attempt::Reply::File { .. })), "{result:?}");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs 127.0.0.2")]
async fn a_dead_first_address_costs_its_wait_once_however_many_redirects_follow() {
    let site = Site::new(Reply::redirect("/1"));
    site.serve_at("/1", Reply::redirect("/2")).serve_at("/2", RULES);
    // A listener whose queue is full ignores further connections, as a dead machine does.
    let dead_address = SocketAddr::from((INSIDE, site.port));
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(dead_address).unwrap();
    let _listener = socket.listen(1).unwrap();
    let mut queued = Vec::new();
    while let Ok(stream) = tokio::time::timeout(Duration::from_millis(500), TcpStream::connect(dead_address)).await {
        queued.push(stream.unwrap());
    }

    let guard = Guard::new(vec![IpAddr::from(INSIDE).into(), IpAddr::from(OUTSIDE).into()]);
    let fetcher = Fetcher::new(FetchConfig { guard, ..config(|_| Ok(vec![INSIDE.into(), OUTSIDE.into()])) }).unwrap();
    let attempt = fetcher.fetch(&format!("http://two.test:{}/robots.txt", site.port), None).await;
    assert!(matches!(attempt.result, Ok(attempt::Reply::File { .. })), "{attempt:?}");
    assert!(attempt.duration >= Duration::from_secs(4), "the first address was not dead");
}

#[tokio::test]
async fn a_proxy_is_exempt_from_the_guard_and_its_targets_are_not() {
    let (proxy, site) = (Site::new(""), Site::new(RULES));
    let address = format!("http://user:hunter2@127.0.0.1:{}", proxy.port);
    proxy.serve_at("http://127.0.0.9/robots.txt", RULES);
    let service = Service::start(&[("proxy", &address), ("allow_networks", "127.0.0.9")]).await;
    assert_has!(service.check("http://127.0.0.9/cart").await, {"reason": "rule"});
    for target in ["http://127.0.0.8/", &site.origin] {
        assert_has!(service.check(target).await, {"reason": "blocked_address"});
    }
    assert_eq!(proxy.hits(), 1);
    assert!(!(service.log() + &service.get("/v1/fetches", &[]).await.text()).contains("hunter2"));
}

#[tokio::test]
async fn ambient_proxy_variables_are_ignored() {
    let (proxy, site) = (Site::new(""), Site::new(RULES));
    let mut service = Service::stopped(Database::new().await.into(), &[]);
    let mut command = service.command();
    command.env("http_proxy", format!("http://127.0.0.1:{}", proxy.port)).env_remove("no_proxy").env_remove("NO_PROXY");
    service.launch(command).await;
    assert_has!(service.check(&site.url("/cart")).await, {"reason": "rule"});
    assert_eq!(proxy.hits(), 0);
}
