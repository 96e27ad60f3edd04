//! The board's secrets. They are made at its start and never stored.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tokio::time::Instant;
use uuid::Uuid;

pub const ADDRESS: &str = "127.0.0.1";
const LINK_LIFE: Duration = Duration::from_mins(10);
const MOST_LINKS: usize = 100;

/// What `longshore ui --json` prints.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    pub url: String,
    /// Signs one browser in.
    pub link: String,
    pub api_token: String,
    pub pid: u32,
}

pub struct Keys {
    pub port: u16,
    /// Where browsers have their session.
    pub host: String,
    pub session: Secret,
    pub api_token: Secret,
    tickets: Mutex<VecDeque<Ticket>>,
}

pub struct Secret(pub String);

struct Ticket {
    token: Secret,
    page: String,
    expires: Instant,
}

impl Secret {
    fn new() -> Self {
        Self(Uuid::new_v4().simple().to_string())
    }

    pub fn is(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl Keys {
    pub fn new(port: u16, bare_address: bool) -> Self {
        let host = if bare_address { ADDRESS.to_owned() } else { format!("ls-{}.localhost", &Secret::new().0[16..]) };
        Self { port, host, session: Secret::new(), api_token: Secret::new(), tickets: Mutex::default() }
    }

    /// The link does not hold the secret name, since other users can read a browser's command line.
    pub fn invite(&self, page: &str) -> Invitation {
        let url = format!("http://{ADDRESS}:{}", self.port);
        let link = format!("{url}{}", self.entrance(page));
        Invitation { url, link, api_token: self.api_token.0.clone(), pid: std::process::id() }
    }

    /// A path that leads to `page`, once.
    pub fn entrance(&self, page: &str) -> String {
        let ticket = Ticket { token: Secret::new(), page: page.to_owned(), expires: Instant::now() + LINK_LIFE };
        let path = format!("/enter/{}", ticket.token.0);
        let mut tickets = self.tickets.lock();
        tickets.truncate(MOST_LINKS - 1);
        tickets.push_front(ticket);
        path
    }

    /// Uses a token up, and gives its page.
    pub fn redeem(&self, token: &str) -> Option<String> {
        let mut tickets = self.tickets.lock();
        let index = tickets.iter().position(|ticket| ticket.token.is(token))?;
        tickets.remove(index).filter(|ticket| Instant::now() < ticket.expires).map(|ticket| ticket.page)
    }
}
