//! The secrets that a set-up gets, and that nothing after it may find.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use longshore_proto::v1::{FailureKind, SecretPurpose};
use longshore_runtime::mask::SHORTEST;

use crate::{
    attempt::Attempt,
    disk::blocking,
    fault::Fault,
    sandbox::Launch,
    worktree::{HOME, Manifest, TREE, scrub_secrets},
};

/// How many scrubbed files the log names.
const NAMED: usize = 10;

/// By variable.
#[derive(Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    pub async fn fetch(attempt: &Attempt<'_>) -> Result<Self, Fault> {
        if attempt.source.setup_secrets.is_empty() {
            return Ok(Self::default());
        }
        let secrets = attempt.limit.within(attempt.secrets(SecretPurpose::Setup)).await?.setup_env;
        if let Some((variable, _)) = secrets.iter().find(|(_, value)| value.trim().len() < SHORTEST) {
            let message = format!(
                "the secret for {variable} is shorter than {SHORTEST} bytes, so it cannot be told from other text in the set-up's files"
            );
            return Err(Fault::new(FailureKind::SetupFailed, message)
                .hint("use a longer one, or give a value that is no secret, such as a user's name, with `--env`"));
        }
        Ok(Self(secrets))
    }

    pub fn give(&self, launch: &mut Launch) {
        launch.set(&self.0);
    }

    /// Takes them out of what a set-up has left in the slot at `root`, and answers with the slot as it is then.
    pub async fn scrub(
        self,
        attempt: &Attempt<'_>,
        root: PathBuf,
        before: Arc<Manifest>,
        left: Manifest,
    ) -> io::Result<Manifest> {
        if self.0.is_empty() {
            return Ok(left);
        }
        let (scrubbed, after) = blocking(move || {
            let scrubbed = scrub_secrets(&root, &before, &left, &self.0)?;
            let after = if scrubbed.is_empty() { left } else { Manifest::scan(&root)? };
            io::Result::Ok((scrubbed, after))
        })
        .await?;
        if !scrubbed.is_empty() {
            let mut names: Vec<_> = scrubbed.iter().take(NAMED).map(|path| format!("{:?}", shown(path))).collect();
            names.extend((scrubbed.len() > NAMED).then(|| format!("and {} more", scrubbed.len() - NAMED)));
            attempt.log.note(format!("the set-up's secrets are taken out of {}", names.join(", "))).await;
        }
        Ok(after)
    }
}

fn shown(path: &Path) -> PathBuf {
    match path.strip_prefix(HOME) {
        Ok(within) => Path::new("~").join(within),
        Err(_) => path.strip_prefix(TREE).unwrap_or(path).to_owned(),
    }
}
