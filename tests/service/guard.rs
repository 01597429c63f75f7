//! The address guard. 127.0.0.1 stands for a public address here, and 127.0.0.2 for one that is not.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use robotsd::fetch::{FetchConfig, Fetcher, Guard, LookupError};
use robotsd::model::attempt::Failure;
use robotsd::model::record::Cause;
use serde_json::json;

use crate::assert_has;
use crate::support::*;

const OUTSIDE: [u8; 4] = [127, 0, 0, 1];
const INSIDE: [u8; 4] = [127, 0, 0, 2];

fn fetcher(lookup: impl Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync + 'static) -> Fetcher {
    let guard = Guard::new(vec![IpAddr::from(OUTSIDE).into()]);
    let (timeout, lookup) = (Duration::from_secs(2), Arc::new(lookup));
    Fetcher::new(FetchConfig {
        user_agent: "a".into(),
        timeout,
        guard,
        lookup,
        max_lookups: 2,
        proxy: None,
        extra_roots: Vec::new(),
    })
    .unwrap()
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

#[tokio::test]
async fn a_missing_name_is_told_from_a_failing_resolver_and_hung_look_ups_are_bounded() {
    let (hung, (release, gate)) = (Arc::new(AtomicUsize::new(0)), std::sync::mpsc::channel::<()>());
    let (counter, gate) = (hung.clone(), std::sync::Mutex::new(gate));
    let fetcher = fetcher(move |name| match name {
        "gone.test" => Err(LookupError::NoSuchHost),
        "flaky.test" => Err(LookupError::Failed("try again".into())),
        _ => {
            counter.fetch_add(1, Ordering::Relaxed);
            Err(LookupError::Failed(format!("{:?}", gate.lock().unwrap().recv())))
        }
    });
    let cause = async |name: &str| match fetcher.fetch(&format!("http://{name}.test/"), None).await.result {
        Err(Failure::Unreachable { cause, .. }) => cause,
        other => panic!("{other:?}"),
    };
    assert_eq!([cause("gone").await, cause("flaky").await], [Cause::NoSuchHost, Cause::Dns]);
    assert_eq!(futures_util::future::join_all(["hung"; 6].map(&cause)).await, [Cause::Timeout; 6]);
    assert_eq!(hung.load(Ordering::Relaxed), 2);
    drop(release);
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
