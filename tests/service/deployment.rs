//! What `deploy/` and `compose.yaml` name must exist. `.ci/deploy` checks their syntax.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

const ALERTS: &str = include_str!("../../deploy/prometheus/alerts.yml");
const DASHBOARD: &str = include_str!("../../deploy/grafana/dashboard.json");

fn names_in<'a>(text: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with(prefix) && word.len() > prefix.len()).collect()
}

#[test]
fn compose_and_the_manual_have_every_setting_and_the_manifests_no_other() {
    let help = String::from_utf8(program().args(["serve", "--help"]).output().unwrap().stdout).unwrap();
    let settings = names_in(&help, "ROBOTSD_");
    let rows = include_str!("../../docs/settings.md").lines().filter(|line| line.starts_with("| `ROBOTSD_"));
    let listed: BTreeSet<&str> = rows.map(|row| row.split('`').nth(1).unwrap()).collect();
    assert_eq!(listed, settings, "docs/settings.md needs one row for each setting");

    let passed_on = names_in(include_str!("../../compose.yaml"), "ROBOTSD_");
    assert_eq!(settings.difference(&passed_on).next(), None, "compose.yaml must pass on each setting");

    let manifests = include_str!("../../deploy/kubernetes/robotsd.yaml").lines();
    for variable in manifests.filter_map(|line| line.trim().strip_prefix("- name: ROBOTSD_")) {
        assert!(settings.contains(format!("ROBOTSD_{variable}").as_str()), "{variable}");
    }
}

#[tokio::test]
async fn every_metric_of_the_alerts_and_the_dashboard_is_served() {
    let keys = tempfile::NamedTempFile::new().unwrap();
    let secret = "0123456789abcdef";
    std::fs::write(&keys, format!("fleet:crawler:{secret}")).unwrap();
    let mut service = Proxy::start(&[("api_keys_file", keys.path().to_str().unwrap())]).await.service;
    assert_eq!(service.get("/metrics", &[]).await.status, 401);
    service.use_key(secret);
    let site = Site::new(RULES);
    let permit = service.permit(&site.url("/")).await["permit"].take();
    service.release(json!([{"permit": permit, "status": 429}])).await;

    let metrics = service.get("/metrics", &[]).await.text();
    let samples: Vec<&str> = metrics.lines().filter(|line| !line.starts_with('#')).collect();
    let samples = samples.join("\n");
    let served = names_in(&samples, "robotsd_");
    for text in [ALERTS, DASHBOARD] {
        let named = names_in(text, "robotsd_");
        assert!(named.len() > 5);
        assert_eq!(named.difference(&served).next(), None);
    }
}
