//! Puts a distance between a replica and Postgres, and counts the round trips.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub struct Distance {
    pub port: u16,
    pacing_trips: Arc<AtomicUsize>,
}

impl Distance {
    /// Threads, because tokio's timers cannot sleep for less than a millisecond.
    pub fn to(port: u16, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let distance = Self { port: listener.local_addr().unwrap().port(), pacing_trips: Arc::default() };
        let trips = distance.pacing_trips.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
                let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                let trips = trips.clone();
                std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
                std::thread::spawn(move || forward(client, server, round_trip, &trips));
            }
        });
        distance
    }

    /// The messages sent on connections since each first locked a pace.
    pub fn pacing_trips(&self) -> usize {
        self.pacing_trips.load(Ordering::Relaxed)
    }
}

fn forward(mut client: TcpStream, mut server: TcpStream, round_trip: Duration, trips: &AtomicUsize) {
    let mut buffer = vec![0; 1 << 20];
    let mut is_pacing = false;
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        is_pacing |= crate::load::count(&buffer[..length], "lock_paces") > 0;
        trips.fetch_add(is_pacing.into(), Ordering::Relaxed);
        std::thread::sleep(round_trip);
        if server.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = server.shutdown(Shutdown::Both);
}
