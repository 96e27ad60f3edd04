//! The few variables of the worker's own that programs inherit.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::etc::{USER, login_shell};

/// Locale and the choice of a toolchain's version.
const PLAIN: [&str; 8] =
    ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "TZ"];

/// In the sandbox only the gateway uses these, so a password in one stays outside.
const PROXIES: [&str; 8] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "all_proxy", "http_proxy", "https_proxy", "no_proxy"];

/// These name certificates or a toolchain, which the sandbox therefore shows.
const PATHS: [&str; 8] = [
    "CURL_CA_BUNDLE",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

pub fn variables() -> impl Iterator<Item = &'static str> {
    PLAIN.into_iter().chain(PROXIES).chain(PATHS)
}

pub fn inherited(confined: bool) -> BTreeMap<OsString, OsString> {
    let mut variables = BTreeMap::new();
    let mut set = |name: &str, value: OsString| variables.insert(name.into(), value);
    set("LANG", "C.UTF-8".into());
    set("SHELL", login_shell().into());
    set("TERM", "dumb".into());
    set("PATH", env::join_paths(search_path()).unwrap_or_default());
    // The machine's git configuration can hold credentials.
    set("GIT_CONFIG_NOSYSTEM", "1".into());
    set("GIT_TERMINAL_PROMPT", "0".into());
    for name in PLAIN.into_iter().chain(PROXIES.into_iter().filter(|_| !confined)) {
        env::var_os(name).map(|value| set(name, value));
    }
    for (name, path) in named_paths() {
        set(name, path.into());
    }
    for name in ["USER", "LOGNAME"] {
        if confined { Some(USER.into()) } else { env::var_os(name) }.map(|user| set(name, user));
    }
    variables
}

/// The worker's PATH without its relative entries, which would find programs in an agent's tree.
pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

pub fn named_paths() -> BTreeMap<&'static str, PathBuf> {
    let given = PATHS.into_iter().filter_map(|name| Some((name, PathBuf::from(env::var_os(name)?))));
    // Rustup looks for its toolchains in HOME, which programs have a private one of.
    let beside_cargo = |bin: &Path| Some(bin.parent()?.with_file_name(".rustup")).filter(|home| home.is_dir());
    let rustup = search_path().iter().filter(|bin| bin.join("rustup").exists()).find_map(|bin| beside_cargo(bin));
    let rustup = rustup.or_else(|| Some(env::home_dir()?.join(".rustup")).filter(|home| home.is_dir()));
    rustup.map(|home| ("RUSTUP_HOME", home)).into_iter().chain(given).filter(|(_, path)| path.is_absolute()).collect()
}
