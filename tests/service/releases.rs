//! Data from every release stays whole. Each folder of `tests/releases` has, per database, a dump with every kind of
//! record and the answers that its release gave from it. Add a folder for each release, and never edit one.

use robotsd::base::digest::Digest;
use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn the_dump_of_each_release_opens_and_gives_the_same_answers() {
    let releases: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases")).unwrap().collect();
    assert!(!releases.is_empty());
    for release in releases {
        let database = Database::new().await;
        let file = release.unwrap().path().join(database.url.scheme());
        database.execute(&std::fs::read_to_string(file.with_extension("sql")).unwrap()).await;
        let service = Service::on(database, &[]).await;

        let mut calls: Vec<Value> =
            serde_json::from_slice(&std::fs::read(file.with_extension("json")).unwrap()).unwrap();
        for call in &mut calls {
            // A cursor is opaque. It need not be written as before, but one from before must still lead on.
            if let Some(Value::String(cursor)) = call["answer"].as_object_mut().unwrap().remove("next_cursor") {
                service.get(call["path"].as_str().unwrap(), &[("cursor", &cursor)]).await.json();
            }
            let answer = match (call["path"].as_str().unwrap(), &call["body"]) {
                (path, Value::Null) => service.get(path, &[]).await.json(),
                (path, body) => service.post(path, body.clone()).await.json(),
            };
            assert!(has(&answer, &call["answer"]), "{} now answers {answer}", call["path"]);
        }
        let records = service.get("/v1/fetches", &[]).await.json()["items"].take();
        for record in records.as_array().unwrap().iter().filter(|record| record["sha256"].is_string()) {
            let body = service.get(&format!("/v1/fetches/{}/body", record["id"]), &[]).await.bytes;
            assert_eq!(Digest::of(&body).to_hex(), record["sha256"]);
        }
        for record in records.as_array().unwrap() {
            let origin = url::Url::parse(record["origin"].as_str().unwrap()).unwrap();
            let of_host = service.get("/v1/fetches", &[("host", origin.host_str().unwrap())]).await.json();
            assert!(of_host["items"].as_array().unwrap().contains(record), "{record} is not found by its host");
        }
        let new_id = service.check(&Site::new(RULES).origin).await["fetch_id"].as_i64();
        assert!(records.as_array().unwrap().iter().all(|record| record["id"].as_i64() < new_id));
    }
}
