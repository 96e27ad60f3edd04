//! A TCP proxy on loopback whose link a test can cut.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Up,
    /// Connections are closed, and new ones too.
    Reset,
    /// Nothing passes and nobody is told, as when packets are dropped. What was held back arrives once it is up.
    Silent,
}

pub struct Proxy {
    address: SocketAddr,
    link: Arc<watch::Sender<Link>>,
    server: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(target: SocketAddr) -> Self {
        // Every server's certificate names this address.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let (address, link) = (listener.local_addr().unwrap(), Arc::new(watch::Sender::new(Link::Up)));
        let state = link.clone();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, target, state.subscribe()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, link, server }
    }

    /// For `--server`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn carry(mut client: TcpStream, target: SocketAddr, mut link: watch::Receiver<Link>) {
    let mut copy = Box::pin(async {
        let mut server = TcpStream::connect(target).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        copy_bidirectional(&mut client, &mut server).await
    });
    loop {
        let state = *link.borrow_and_update();
        tokio::select! {
            biased;
            () = async {}, if state == Link::Reset => return,
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut copy, if state == Link::Up => return,
        }
    }
}
