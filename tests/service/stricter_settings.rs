//! After a restart with stricter settings, live answers follow them at once, and audits keep to what was stored.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

/// Has `url` allowed, and restarts with these settings. The audit of that moment must then still allow it.
async fn allow_then_restart(service: &mut Service, url: &str, settings: &[(&str, &str)]) {
    assert_has!(service.check(url).await, {"verdict": "allow"});
    let visits = json!({"visits": [{"url": url, "at": moment().await}]});
    service.settings.extend(settings.iter().map(|&(name, value)| (name.into(), value.into())));
    service.restart().await;
    assert_has!(service.results("/v1/audits", visits).await, [{"verdict": "allow"}]);
}

#[tokio::test]
async fn an_address_that_is_no_longer_allowed_is_blocked() {
    let site = Site::new(RULES);
    let mut service = Service::start(&[]).await;
    allow_then_restart(&mut service, &site.origin, &[("allow_networks", "")]).await;
    assert_has!(service.check(&site.origin).await, {"reason": "blocked_address"});
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn so_is_a_site_that_only_redirected_from_such_an_address() {
    let target = Site::at("127.0.0.2", None);
    let site = Site::new(Reply::redirect(&format!("http://127.0.0.2:{}/robots.txt", target.serve(RULES).port)));
    let mut service = Service::start(&[("allow_networks", "127.0.0.1,127.0.0.2")]).await;
    allow_then_restart(&mut service, &site.origin, &[("allow_networks", "127.0.0.0/24")]).await;
    allow_then_restart(&mut service, &site.origin, &[("allow_networks", "127.0.0.2")]).await;
    assert_has!(service.check(&site.origin).await, {"reason": "blocked_address"});
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
async fn a_stored_403_closes_its_site_also_where_older_rules_stood() {
    for had_rules in [false, true] {
        let site = Site::new(if had_rules { Reply::ok(RULES) } else { Reply::new(403, "") });
        let mut service = Service::start(&[("retry", "1h")]).await;
        if had_rules {
            service.check(&site.origin).await;
            service.refresh(&site.serve(Reply::new(403, "")).origin).await;
        }
        allow_then_restart(&mut service, &site.origin, &[("forbidden", "deny")]).await;
        assert_has!(service.check(&site.origin).await, {"verdict": "deny", "reason": "forbidden"});
    }
}

#[tokio::test]
async fn a_stored_403_does_not_stand_in_while_its_site_is_down() {
    let site = Site::new(Reply::new(403, ""));
    let mut service = Service::start(&[]).await;
    allow_then_restart(&mut service, &site.origin, &[("forbidden", "deny")]).await;
    site.serve(Reply::new(503, ""));
    for _ in 0..2 {
        assert_has!(service.check(&site.origin).await, {"verdict": "defer", "reason": "unreachable"});
        service.restart().await;
    }
}

#[tokio::test]
async fn a_shorter_lifetime_or_a_lower_floor_applies_to_stored_files() {
    for (setting, max_age) in [("ttl", "max-age=99999"), ("min_ttl", "max-age=0")] {
        let site = Site::new(Reply::ok("").header("Cache-Control", max_age));
        let mut service = Service::start(&[]).await;
        allow_then_restart(&mut service, &site.url("/cart"), &[(setting, "1ms")]).await;
        site.serve(RULES);
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
    }
}
