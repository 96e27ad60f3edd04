//! Checks of the single values that documents hold.

use std::{
    net::{IpAddr, SocketAddr},
    path::{Component, Path},
};

use bytesize::ByteSize;

use crate::{refusal::Refusal, text};

/// Less would not start a shell, so it is a number that lacks its unit.
const LEAST_MEMORY: ByteSize = ByteSize::mib(16);

pub fn http_url(what: &str, url: &str) -> Result<(), Refusal> {
    match url::Url::parse(url) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => text::check_value(what, url, 2048),
        _ => Err(Refusal::invalid(format!("the {what} {url:?} is not an http or https URL"))),
    }
}

/// `hint` says where credentials go instead.
pub fn url_without_credentials(what: &str, url: &str, hint: &str) -> Result<(), Refusal> {
    http_url(what, url)?;
    if url::Url::parse(url).is_ok_and(|url| url.password().is_some() || !url.username().is_empty()) {
        return Err(Refusal::invalid(format!("the {what} holds credentials, which every viewer could read")).hint(hint));
    }
    Ok(())
}

pub fn command(what: &str, command: &str) -> Result<(), Refusal> {
    // Linux refuses a single argument of 128 KiB.
    match command.trim().len() {
        0 => Err(Refusal::invalid(format!("the command of {what} is empty"))),
        _ if command.len() > 100_000 => Err(Refusal::invalid(format!("the command of {what} is over 100,000 bytes"))
            .hint("put it in a script and run that")),
        _ => Ok(()),
    }
}

pub fn git_url(url: &str) -> Result<(), Refusal> {
    text::check_value("repo URL", url, 2048)?;
    let names_a_helper = url.split_once("::").is_some_and(|(helper, _)| !helper.contains(['/', '[']));
    if url.starts_with('-') || names_a_helper {
        return Err(Refusal::invalid(format!("{url:?} is not a git URL"))
            .hint("use an https or ssh URL, or a path that the workers can reach"));
    }
    // Everyone who can read the repo would see them. A user name as long as a GitHub token is one.
    if url::Url::parse(url).is_ok_and(|url| url.password().is_some() || url.username().len() >= 40) {
        return Err(Refusal::invalid("the repo URL holds credentials")
            .hint("take them out, keep them with `longshore secret set`, and name that secret with --git-secret"));
    }
    Ok(())
}

pub fn cache_key(key: &str) -> Result<(), Refusal> {
    text::check_value("cache key", key, 1024)?;
    if Path::new(key).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("the cache key {key:?} is not a path inside the repo"))
        .hint("write it relative to the repo's root, such as package-lock.json"))
}

pub fn variable(name: &str) -> Result<(), Refusal> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("{name:?} is not a valid variable name")).hint("use letters, digits and _"))
}

pub fn host(pattern: &str) -> Result<(), Refusal> {
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let is_name = |name: &str| {
        let name = name.strip_prefix("*.").unwrap_or(name);
        // A worker reads it as a URL's host, where `010.0.0.1` is 8.0.0.1 and `10.0.0.999` is nothing.
        name.len() <= 253 && name.split('.').all(is_label) && matches!(url::Host::parse(name), Ok(url::Host::Domain(_)))
    };
    let named = match pattern.split_once(':') {
        Some((name, port)) => is_name(name) && port.parse::<std::num::NonZeroU16>().is_ok(),
        None => is_name(pattern),
    };
    if named
        || pattern.parse::<IpAddr>().is_ok()
        || pattern.parse::<SocketAddr>().is_ok_and(|it| it.port() > 0 && !pattern.contains('%'))
    {
        return Ok(());
    }
    Err(Refusal::invalid(format!("{:?} is not a host", text::line(pattern, 120)))
        .hint("write it without a scheme or a path, as example.com, *.example.com or 10.0.0.5:8443"))
}

/// In bytes.
pub fn memory(size: &str) -> Result<u64, Refusal> {
    let bytes = size.parse::<ByteSize>().ok().filter(|size| *size >= LEAST_MEMORY).ok_or_else(|| {
        Refusal::invalid(format!("{:?} is not a size of at least 16 MiB", text::line(size, 120)))
            .hint("write it with its unit, such as 512MiB or 4GiB")
    });
    bytes.map(|size| size.as_u64())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_host_that_is_taken_means_in_a_url_what_it_says(
            name in r"((xn--|-|0x)?[a-b019]{1,3}\.){0,3}(test|[019]{1,3})|\[(::1|fe80::1%1)\]",
            (star, port) in (r"(\*\.)?", "(:(0|80|65536))?"),
        ) {
            let read = url::Host::parse(&name).ok().filter(|host| host.to_string() == name);
            let is_plain = !name.split('.').any(|label| label.starts_with('-')) && !matches!(&*port, ":0" | ":65536");
            let fits = match read {
                Some(url::Host::Domain(_)) => true,
                Some(url::Host::Ipv4(_)) => star.is_empty(),
                Some(url::Host::Ipv6(_)) => star.is_empty() && !port.is_empty(),
                None => false,
            };
            assert_eq!(host(&format!("{star}{name}{port}")).is_ok(), fits && is_plain);
        }
    }
}
