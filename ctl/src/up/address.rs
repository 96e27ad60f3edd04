//! Where the local server listens, and the names that it answers to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use longshore_client::Result;
use longshore_runtime::problem::Problem;

const DEFAULT_PORT: u16 = 7443;

pub fn parse(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().map_err(|error| format!("{error}; write it as HOST:PORT"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that name has no address".to_owned())
}

/// A free address: the one asked for, or else on the port used last, the default one, or any.
pub fn choose(asked: Option<SocketAddr>, last_port: Option<u16>) -> Result<SocketAddr> {
    let ip = asked.map_or(Ipv4Addr::LOCALHOST.into(), |asked| asked.ip());
    let bind = |port| TcpListener::bind((ip, port))?.local_addr();
    let chosen = match asked.map(|asked| asked.port()) {
        Some(0) => bind(last_port.unwrap_or(0)).or_else(|_| bind(0)),
        Some(port) => bind(port),
        None => bind(last_port.unwrap_or(DEFAULT_PORT)).or_else(|_| bind(0)),
    };
    chosen.map_err(|error| {
        Problem::failed(format!("cannot listen on {}: {error}", asked.unwrap_or((ip, 0).into())))
            .hint("choose another address with --listen, where the port 0 stands for a free one")
    })
}

pub fn is_free(address: SocketAddr) -> bool {
    TcpListener::bind(address).is_ok()
}

/// How this machine reaches a server that listens on `address`.
pub fn url(address: SocketAddr) -> String {
    format!("https://{}", SocketAddr::new(own_ip(address), address.port()))
}

/// What the server's certificate and its tokens name, in the order to try.
pub fn hosts(address: SocketAddr) -> Vec<String> {
    for_others(address).into_iter().chain([own_ip(address).to_string()]).collect()
}

/// This machine's name, for a server that listens on all its addresses.
pub fn for_others(address: SocketAddr) -> Option<String> {
    address.ip().is_unspecified().then(|| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

fn own_ip(address: SocketAddr) -> IpAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    }
}
