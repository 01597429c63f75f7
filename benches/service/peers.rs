//! What the service is measured against: an empty handler, and a plain build on the same libraries.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use actix_web::{App, HttpResponse, HttpServer, web};
use serde::{Deserialize, Serialize};
use texting_robots::Robot;

use crate::workload::{self, AGENT};

/// Holds the origin of host 0, in the process that plays the peers.
pub const ROLE: &str = "ROBOTSD_BENCH_PEERS";

/// About as long as the answer to a single check.
const CONSTANT: &[u8] = &[b' '; 200];

type Files = moka::sync::Cache<String, Arc<Robot>>;

#[derive(Deserialize)]
struct Batch {
    agent: String,
    urls: Vec<String>,
}

#[derive(Serialize)]
struct Decision {
    verdict: &'static str,
    allowed: bool,
    crawl_delay_ms: Option<u64>,
}

#[derive(Serialize)]
struct Decisions {
    agent: String,
    results: Vec<Decision>,
}

async fn check(files: web::Data<Files>, web::Json(batch): web::Json<Batch>) -> web::Json<Decisions> {
    let decide = |url: &String| {
        let robot = url::Url::parse(url).ok().and_then(|url| files.get(&url.origin().ascii_serialization()));
        let allowed = robot.as_ref().is_some_and(|robot| robot.allowed(url));
        let crawl_delay_ms = robot.and_then(|robot| robot.delay).map(|seconds| (seconds * 1000.0) as u64);
        Decision { verdict: if allowed { "allow" } else { "deny" }, allowed, crawl_delay_ms }
    };
    web::Json(Decisions { results: batch.urls.iter().map(decide).collect(), agent: batch.agent })
}

pub async fn serve() {
    let (origin, files) = (std::env::var(ROLE).unwrap(), web::Data::new(Files::new(1 << 20)));
    for (number, sample) in workload::load().iter().enumerate() {
        if let Ok(robot) = Robot::new(AGENT, &sample.robots) {
            files.insert(origin.replacen("n0-", &format!("n{number}-"), 1), robot.into());
        }
    }
    let app = move || {
        let routes = web::resource("/v1/check").get(HttpResponse::Ok).post(check);
        let constant = async || HttpResponse::Ok().content_type("application/json").body(CONSTANT);
        App::new().app_data(files.clone()).service(routes).service(web::resource("/constant").get(constant))
    };
    let server = HttpServer::new(app).workers(1).tcp_nodelay(true).bind("127.0.0.1:0").unwrap();
    println!("http://{}", server.addrs()[0]);
    server.run().await.unwrap();
}

pub struct Peers {
    pub url: String,
    pub process: Child,
}

impl Peers {
    pub fn start(first_origin: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut process = command.env(ROLE, first_origin).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        Self { url: lines.find(|line| line.starts_with("http://")).unwrap(), process }
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
