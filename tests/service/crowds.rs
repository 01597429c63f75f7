//! Hung sites, and callers that are many, large or gone, cost only themselves.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::assert_has;
use crate::support::*;

const NO_TIMEOUT: (&str, &str) = ("fetch_timeout", "10m");

fn hung_site() -> Site {
    Site::new(Reply::ok("").after(600_000))
}

async fn send(service: &Service, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&service.url["http://".len()..]).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

#[tokio::test]
async fn large_calls_wait_within_a_bound_and_hold_nothing_once_they_hang_up() {
    let hung = hung_site();
    let service = Service::start(&[NO_TIMEOUT, ("max_fetches", "32")]).await;
    let urls: Vec<_> = (0..10_000).map(|number| hung.other_host(number, "/")).collect();
    let body = json!({"agent": "a", "urls": urls, "wait_ms": 300_000});
    let head = "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length";
    let request = format!("{head}: {}\r\n\r\n{body}", body.to_string().len());

    let mut callers = vec![send(&service, &request).await];
    eventually("the first call waits", async || service.metric("waiting_bytes").await > 0).await;
    let each = service.metric("waiting_bytes").await;
    let fit = (128 << 20) / each;
    for _ in 1..fit {
        callers.push(send(&service, &request).await);
    }
    eventually("all of them wait", async || service.metric("waiting_bytes").await == fit * each).await;
    assert_has!(service.results("/v1/check", body).await[9999], {"reason": "pending"});
    assert_has!(service.check(&Site::new(RULES).url("/cart")).await, {"reason": "rule"});

    drop(callers);
    eventually("their memory is free", async || service.metric("waiting_bytes").await == 0).await;
}

#[tokio::test]
async fn hung_sites_in_a_batch_do_not_keep_its_healthy_ones_waiting_for_the_timeout() {
    if rlimit::increase_nofile_limit(8192).unwrap() < 8192 {
        return eprintln!("skipped: this needs 8,192 open files");
    }
    let (hung, healthy) = (hung_site(), Site::new(RULES));
    let service = Service::start(&[NO_TIMEOUT]).await;
    let urls: Vec<_> = (0..900).map(|number| hung.other_host(number, "/")).collect();
    service.results("/v1/check", json!({"urls": urls, "wait_ms": 0})).await;
    eventually("all of them hang", async || hung.hits() == urls.len()).await;
    let urls: Vec<_> = (0..50).map(|number| healthy.other_host(number, "/cart")).collect();
    assert!(service.check_all(&urls).await.iter().all(|decision| decision["reason"] == "rule"));
}

#[tokio::test]
async fn redirects_to_one_hung_host_take_only_its_share() {
    let hung = hung_site();
    let parked = Site::new(Reply::redirect(&hung.url("/robots.txt")));
    let service = Service::start(&[NO_TIMEOUT, ("max_fetches", "64")]).await;
    let urls: Vec<_> = (0..100).map(|number| parked.other_host(number, "/")).collect();
    service.results("/v1/check", json!({"urls": urls, "wait_ms": 0})).await;
    eventually("every redirect", async || parked.hits() == urls.len() && hung.hits() >= 2).await;
    assert_has!(service.check(&Site::new(RULES).url("/cart")).await, {"reason": "rule"});
    assert_eq!(hung.hits(), 2);
}

#[tokio::test]
async fn a_full_queue_of_first_fetches_holds_up_no_stored_file_and_no_renewal() {
    let (hung, stored) = (hung_site(), Site::new(RULES));
    let mut service = Service::start(&[NO_TIMEOUT, ("max_fetches", "32")]).await;
    let known: Vec<_> = (0..40).map(|number| stored.other_host(number, "/cart")).collect();
    service.check_all(&known).await;
    service.database.execute("UPDATE fetches SET expires_at = fetched_at WHERE id % 2 = 0").await;
    service.restart().await;

    let batch =
        |numbers: std::ops::Range<usize>| numbers.map(|number| hung.other_host(number, "/")).collect::<Vec<_>>();
    for numbers in [0..10_000, 10_000..20_000, 20_000..25_100] {
        service.results("/v1/check", json!({"urls": batch(numbers), "wait_ms": 0})).await;
    }
    eventually("the queue is full", async || service.metric("flights").await == 25_000).await;
    assert_has!(service.check_all(&batch(30_000..30_020)).await[0], {"reason": "overloaded"});
    assert!(service.check_all(&known).await.iter().all(|decision| decision["reason"] == "rule"));
    assert_eq!(stored.hits(), 60);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn idle_connections_leave_room_for_a_health_check() {
    let mut service = Service::stopped(Database::new().await.into(), &[]);
    service.launch(service.command_with_open_files(192)).await;
    let mut idle = Vec::new();
    // A third of the open files are for clients.
    for _ in 0..80 {
        let mut stream = send(&service, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
        let answer = tokio::time::timeout(std::time::Duration::from_secs(40), stream.read_u8()).await;
        assert!(answer.is_ok(), "no answer beside {} idle connections", idle.len());
        idle.push(stream);
    }
    for _ in 0..20 {
        idle.push(send(&service, "").await);
    }
    assert_eq!(service.get("/healthz", &[]).await.status, 200);
}
