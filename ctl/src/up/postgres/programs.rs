//! Finding Postgres's programs, or installing them.

use std::{
    env,
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use longshore_client::{
    Result, home,
    output::{Output, Progress},
};
use longshore_runtime::{files::cannot, problem::Problem};
use tokio::process::Command;

use super::Account;

const SETTING: &str = "LONGSHORE_POSTGRES_BIN";
const OLDEST: u32 = 15;
const PINNED: u32 = 18;

/// Folders whose entries may be installations: Debian's, the PGDG RPMs', Homebrew's and Postgres.app's.
const USUAL_PLACES: [&str; 5] = [
    "/usr/lib/postgresql",
    "/usr",
    "/opt/homebrew/opt",
    "/usr/local/opt",
    "/Applications/Postgres.app/Contents/Versions",
];

/// The folder of `postgres` and `initdb`, of the major version that wrote the data if there is any. They are
/// installed only where there is an `output` to say so on.
pub async fn find(account: Account, data_major: Option<u32>, output: Option<&Output>) -> Result<PathBuf> {
    let fits = |major: u32| data_major.map_or(major >= OLDEST, |wanted| major == wanted);
    let needed = match data_major {
        Some(major) => format!("Postgres {major}, which wrote the existing data"),
        None => format!("Postgres {OLDEST} or newer"),
    };
    if let Some(bin) = env::var_os(SETTING).filter(|bin| !bin.is_empty()).map(PathBuf::from) {
        let found = match major(account, &bin).await {
            Some(major) if fits(major) => return Ok(bin),
            Some(major) => format!("has Postgres {major}"),
            None => "has no `postgres` and `initdb` that an unprivileged account can run".to_owned(),
        };
        return Err(Problem::invalid(format!("{SETTING} is {}, which {found}", bin.display()))
            .hint(format!("set it to the full path of the bin folder of {needed}, or unset it")));
    }
    for bin in installed() {
        if major(account, &bin).await.is_some_and(fits) {
            return Ok(bin);
        }
    }
    let wanted = data_major.unwrap_or(PINNED);
    let bin = cached(account, wanted, output).await?.ok_or_else(|| {
        Problem::failed(format!("`up` needs {needed}, and it is not installed"))
            .hint(format!("run `{}`, or give a database with --database-url", install_command(data_major)))
    })?;
    major(account, &bin).await.map(|_| bin.clone()).ok_or_else(|| {
        Problem::failed(format!("the Postgres in {} does not run", bin.display()))
            .hint("remove the folder above it, and it is installed again")
    })
}

/// Those on PATH, then those in the usual places, newest first.
fn installed() -> Vec<PathBuf> {
    let on_path = which::which_all_global("postgres").into_iter().flatten();
    let on_path = on_path.filter_map(|program| Some(fs::canonicalize(program).ok()?.parent()?.to_owned()));
    let entries = USUAL_PLACES.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut elsewhere: Vec<_> = entries.map(|entry| entry.path().join("bin")).collect();
    elsewhere.sort();
    on_path.chain(elsewhere.into_iter().rev()).collect()
}

/// Asked as the account that will run it, which may not reach root's own programs.
async fn major(account: Account, bin: &Path) -> Option<u32> {
    if !bin.join("initdb").exists() {
        return None;
    }
    let said = account.command(&bin.join("postgres")).arg("--version").output().await.ok()?.stdout;
    major_in(&String::from_utf8_lossy(&said))
}

/// It says `postgres (PostgreSQL) 15.18 (Debian ...)`, or `18beta1`.
fn major_in(said: &str) -> Option<u32> {
    said.split_whitespace().nth(2)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// conda-forge's build, which micromamba installs once. `None` without either.
async fn cached(account: Account, major: u32, output: Option<&Output>) -> Result<Option<PathBuf>> {
    // A lent account cannot run programs under root's home.
    let cache = if account == Account::Own { home::cache()? } else { PathBuf::from("/var/cache/longshore") };
    let prefix = cache.join(format!("postgres-{major}"));
    let complete = prefix.join(".complete");
    if complete.exists() {
        return Ok(Some(prefix.join("bin")));
    }
    let (Ok(micromamba), Some(output)) = (which::which_global("micromamba"), output) else { return Ok(None) };
    let lock = DirBuilder::new().recursive(true).mode(0o755).create(&cache).and_then(|()| File::open(&cache));
    let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| cannot("use", &cache, &error))?;
    if !complete.exists() {
        let place = prefix.display();
        output.warn(&format!("installing Postgres {major} from conda-forge into {place}, with micromamba"), None);
        let _progress = Progress::start(output, "installing Postgres");
        let _ = fs::remove_dir_all(&prefix);
        let mut command = Command::new(micromamba);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"]);
        let ended = command.arg(&prefix).arg(format!("postgresql={major}")).stdin(Stdio::null()).output().await;
        let ended = ended.map_err(|error| Problem::failed(format!("cannot run micromamba: {error}")))?;
        if !ended.status.success() {
            let said = String::from_utf8_lossy(&ended.stderr);
            return Err(Problem::failed(format!("micromamba could not install Postgres {major}:\n{}", said.trim()))
                .hint(format!("run `{}` instead", install_command(None))));
        }
        File::create(&complete).map_err(|error| cannot("write", &complete, &error))?;
    }
    Ok(Some(prefix.join("bin")))
}

fn install_command(major: Option<u32>) -> String {
    let suffix = |separator| major.map(|major| format!("{separator}{major}")).unwrap_or_default();
    let has = |program| which::which_global(program).is_ok();
    match () {
        () if cfg!(target_os = "macos") => format!("brew install postgresql@{}", major.unwrap_or(PINNED)),
        () if has("dnf") => format!("sudo dnf install postgresql{}-server", suffix("")),
        () if has("zypper") => format!("sudo zypper install postgresql{}-server", suffix("")),
        () if has("apk") => format!("sudo apk add postgresql{}", suffix("")),
        () if has("pacman") => "sudo pacman -S postgresql".to_owned(),
        () => format!("sudo apt-get install postgresql{}", suffix("-")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_major_version_is_read_from_any_build(
            major in 10..100_u32,
            rest in r"(\.[0-9]{1,2}|beta1|rc2|devel)( \(Debian 15\.18-0\+deb12u1\)| \(Homebrew\))?\n",
        ) {
            assert_eq!(major_in(&format!("postgres (PostgreSQL) {major}{rest}")), Some(major));
        }
    }
}
