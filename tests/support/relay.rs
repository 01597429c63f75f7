//! A TCP relay that can cut or freeze what passes through it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// Connections are closed.
    Cut,
    /// Connections stay open and never carry another byte, even once new ones work.
    Frozen,
}

pub struct Relay {
    pub port: u16,
    flow: watch::Sender<Flow>,
    target: Arc<AtomicU16>,
}

impl Relay {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let target = Arc::new(AtomicU16::new(port));
        let relay = Self {
            target: target.clone(),
            port: listener.local_addr().unwrap().port(),
            flow: watch::Sender::new(Flow::Open),
        };
        let flow = relay.flow.subscribe();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut flow = flow.clone();
                let port = target.load(Ordering::Relaxed);
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                    let frozen = tokio::select! {
                        biased;
                        fault = flow.wait_for(|&flow| flow != Flow::Open) => fault.is_ok_and(|flow| *flow == Flow::Frozen),
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => false,
                    };
                    if frozen {
                        std::future::pending::<()>().await;
                    }
                });
            }
        });
        relay
    }

    /// Sends new connections to another port.
    pub fn retarget(&self, port: u16) {
        self.target.store(port, Ordering::Relaxed);
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }
}
