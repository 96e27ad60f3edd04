//! Where a program may connect to. Nothing here looks up a name or opens a connection.

use std::{
    collections::BTreeSet,
    fmt,
    net::{IpAddr, Ipv6Addr},
};

use super::address::{Scope, scope};

/// One spelling for each name and each address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    fn parse(text: &str) -> Option<Self> {
        // A name goes into a command that the log suggests.
        let is_plain = |name: &str| {
            (1..=253).contains(&name.len())
                && name.split('.').all(|label| !label.is_empty() && !label.starts_with('-'))
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Domain(name) => is_plain(&name).then_some(Self::Name(name)),
            url::Host::Ipv4(address) => Some(Self::Address(address.into())),
            url::Host::Ipv6(address) => Some(Self::Address(address.to_canonical())),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub(super) host: Host,
    pub(super) port: u16,
}

impl Target {
    /// `host` is as in a URL.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: Host::parse(host)?, port })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => write!(formatter, "{name}:{}", self.port),
            Host::Address(address) => std::net::SocketAddr::new(*address, self.port).fmt(formatter),
        }
    }
}

/// A line of a repo's allowlist.
#[derive(Clone)]
struct Entry {
    host: Host,
    /// It stands for the names below the host, and not for the host itself.
    wildcard: bool,
    port: Option<u16>,
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Some(Self { host: Host::Address(address.to_canonical()), wildcard: false, port: None });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        let domain = host.strip_prefix("*.");
        Some(Self { host: Host::parse(domain.unwrap_or(host))?, wildcard: domain.is_some(), port })
    }

    fn covers(&self, target: &Target) -> bool {
        let host = match (&self.host, &target.host) {
            (Host::Name(domain), Host::Name(name)) if self.wildcard => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            (own, asked) => !self.wildcard && own == asked,
        };
        host && self.port.is_none_or(|port| port == target.port)
    }
}

#[derive(Clone)]
pub struct Policy {
    repo: String,
    entries: Vec<Entry>,
    /// The hosts that need no entry while their addresses are public. Unset: all.
    public: Option<BTreeSet<Target>>,
}

impl Policy {
    /// An entry that can't be read allows nothing.
    pub fn new(repo: &str, allowlist: &[String]) -> Self {
        let entries = allowlist.iter().filter_map(|entry| Entry::parse(entry.trim())).collect();
        Self { repo: repo.to_owned(), entries, public: Some(BTreeSet::new()) }
    }

    /// For the set-up of a base commit.
    #[must_use]
    pub fn and_any_public_host(self) -> Self {
        Self { public: None, ..self }
    }

    /// For the set-up of an agent's commit, and for the renewal of a login.
    #[must_use]
    pub fn and_public_hosts(self, hosts: BTreeSet<Target>) -> Self {
        Self { public: Some(hosts), ..self }
    }

    /// Any other name is not even looked up, since a look-up carries data out too.
    pub(super) fn considers(&self, target: &Target) -> bool {
        self.entries.iter().any(|entry| entry.covers(target))
            || self.public.as_ref().is_none_or(|hosts| hosts.contains(target))
    }

    /// Whether an entry names this very host.
    pub(super) fn names(&self, target: &Target) -> bool {
        self.entries.iter().any(|entry| !entry.wildcard && entry.covers(target))
    }

    /// Whether a connection for `target` may go to this one of its addresses.
    pub(super) fn admits(&self, target: &Target, address: IpAddr) -> bool {
        let listed = self.names(&Target { host: Host::Address(address.to_canonical()), port: target.port });
        self.considers(target)
            && match scope(address) {
                Scope::Public => true,
                Scope::Private => listed || self.names(target),
                Scope::Metadata => listed,
            }
    }

    /// The command that adds an entry.
    pub(super) fn command_to_allow(&self, target: &Target) -> String {
        let entry = target.to_string();
        let entry = if entry.starts_with('[') { format!("'{entry}'") } else { entry };
        format!("`longshore repo set {} --allow-host {entry}`", self.repo)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PUBLIC: &str = "1.1.1.1";

    fn policy(entries: &[&str]) -> Policy {
        Policy::new("app", &entries.iter().map(|entry| entry.to_string()).collect::<Vec<_>>())
    }

    fn admits(policy: &Policy, host: &str, port: u16, address: &str) -> bool {
        policy.admits(&Target::new(host, port).unwrap(), address.parse().unwrap())
    }

    #[test]
    fn an_entry_covers_its_own_host_and_port_in_any_spelling() {
        let policy = policy(&["Example.test.", "api.test:443", "*.cdn.test", "bücher.test", "not a host", "bad:port"]);
        let allowed = [("example.test", 22), ("EXAMPLE.test.", 80), ("api.test", 443), ("a.b.cdn.test", 1)];
        for (host, port) in allowed.into_iter().chain([("xn--bcher-kva.test", 80)]) {
            assert!(admits(&policy, host, port, PUBLIC), "{host}:{port}");
        }
        let refused =
            ["www.example.test", "api.test", "cdn.test", "evilcdn.test", "a.cdn.test.evil.test", "bad", PUBLIC];
        for host in refused {
            assert!(!policy.considers(&Target::new(host, 80).unwrap()), "{host}");
        }
    }

    #[test]
    fn a_private_address_needs_its_name_or_itself_listed() {
        let policy = policy(&["*.corp.test", "db.corp.test", "10.0.0.7:443", "::1", "[fd00::2]:80", "*.10.0.0.9"]);
        assert!(admits(&policy, "db.corp.test", 443, "10.0.0.1"));
        assert!(!admits(&policy, "wiki.corp.test", 443, "10.0.0.1"));
        assert!(!admits(&policy, "wiki.corp.test", 443, "::ffff:127.0.0.1"));
        assert!(admits(&policy, "wiki.corp.test", 443, "::ffff:10.0.0.7"));
        assert!(!admits(&policy, "wiki.corp.test", 80, "10.0.0.7"));
        assert!(!admits(&policy, "unlisted.test", 443, "10.0.0.7"));
        assert!(admits(&policy, "[::1]", 5, "::1") && admits(&policy, "[fd00::2]", 80, "fd00::2"));
        assert!(!admits(&policy, "10.0.0.9", 80, "10.0.0.9"));
    }

    #[test]
    fn no_name_leads_to_a_clouds_credentials() {
        assert!(!admits(&policy(&["listed.test"]).and_any_public_host(), "listed.test", 80, "169.254.169.254"));
        assert!(admits(&policy(&["169.254.169.254"]), "169.254.169.254", 80, "169.254.169.254"));
    }

    #[test]
    fn a_set_up_reaches_public_addresses_and_on_an_agents_commit_only_known_ones() {
        let on_base = policy(&[]).and_any_public_host();
        let on_change = policy(&[]).and_public_hosts([Target::new("registry.test", 443).unwrap()].into());
        assert!(admits(&on_base, "other.test", 443, PUBLIC) && !admits(&on_change, "other.test", 443, PUBLIC));
        assert!(admits(&on_change, "registry.test", 443, PUBLIC) && !admits(&on_change, "registry.test", 22, PUBLIC));
        for policy in [on_base, on_change] {
            assert!(!admits(&policy, "registry.test", 443, "192.168.0.1"));
        }
    }

    #[test]
    fn a_host_is_an_address_in_any_notation_or_else_a_plain_name() {
        for host in ["2130706433", "0x7f.1", "0177.0.0.1", "127.1.", "[::ffff:7f00:1]"] {
            assert_eq!(Target::new(host, 80).unwrap().to_string(), "127.0.0.1:80", "{host}");
        }
        for host in ["", "$(id).test", "a;b", "a'b", "-rf", "a..b", "*.test"] {
            assert_eq!(Target::new(host, 80), None, "{host}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_entry_covers_its_name_or_those_below_it_and_no_lookalike(
            domain in r"([a-c0-9_]{1,3}(-a)?\.){0,2}[a-c]{2,3}",
            (port, other) in (1..1000_u16, 1000..=u16::MAX),
            (is_wild, has_port, dot) in (any::<bool>(), any::<bool>(), r"\.?"),
        ) {
            let (star, suffix) = (if is_wild { "*." } else { "" }, if has_port { format!(":{port}") } else { String::new() });
            let policy = policy(&[&format!("{star}{}{dot}{suffix}", domain.to_uppercase())]);
            let covers = |host: &str, port| policy.considers(&Target::new(host, port).unwrap());
            let below = format!("x.{domain}");
            assert_eq!([covers(&domain, port), covers(&below, port)], [!is_wild, is_wild]);
            assert_eq!(covers(&domain, other) || covers(&below, other), !has_port);
            assert!(!covers(&format!("x{domain}"), port) && !covers(&format!("{below}.test"), port));
        }

        #[test]
        fn the_entry_that_a_refusal_suggests_allows_just_what_was_refused(
            host in prop_oneof![
                r"([a-cA-Cé0-9_]{1,3}\.){0,2}[a-c]{2}\.?",
                any::<u32>().prop_map(|number| format!("{number:#x}")),
                any::<Ipv6Addr>().prop_map(|address| format!("[{address}]")),
            ],
            port in 1..u16::MAX,
        ) {
            let target = Target::new(&host, port).unwrap();
            let policy = policy(&[&target.to_string()]);
            assert!(policy.names(&target) && !policy.considers(&Target { port: port + 1, ..target }));
        }
    }
}
