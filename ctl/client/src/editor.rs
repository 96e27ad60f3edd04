//! Editing text in the person's own editor.

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal, Write},
    path::Path,
};

use longshore_runtime::problem::Problem;
use tokio::process::Command;

use crate::{Result, input, values};

pub struct Editor<'a> {
    /// Such as `brief`.
    pub what: &'a str,
    pub suffix: &'a str,
    /// The command that takes a file of this kind, up to the file's name.
    pub command: &'a str,
    /// The way without an editor.
    pub otherwise: &'a str,
}

impl Editor<'_> {
    /// Gives `submit` the file and its new text, unless that is as it was. An edit that is refused stays on disk.
    pub async fn run<T>(
        &self,
        original: &str,
        submit: impl AsyncFnOnce(&Path, String) -> Result<T>,
    ) -> Result<Option<T>> {
        let failed = |error| Problem::failed(format!("cannot write a file to edit: {error}"));
        let mut file = tempfile::Builder::new().prefix("longshore-").suffix(self.suffix).tempfile().map_err(failed)?;
        file.write_all(original.as_bytes()).map_err(failed)?;
        let mut file = file.into_temp_path();
        let submitted = async {
            self.open(&file).await?;
            let text = input::read(self.what, &file)?;
            if text == original { Ok(None) } else { submit(&file, text).await.map(Some) }
        };
        submitted.await.map_err(|problem: Problem| {
            if !std::fs::read(&file).is_ok_and(|now| now != original.as_bytes()) {
                return problem;
            }
            file.disable_cleanup(true);
            let (command, path) = (self.command, values::shell_word(&file.to_string_lossy()));
            let advice = problem.hint.as_ref().map(|hint| format!("{hint}\n")).unwrap_or_default();
            problem.hint(format!("{advice}your edit is kept; once it is right, run `{command} {path}`"))
        })
    }

    async fn open(&self, file: &Path) -> Result<()> {
        let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|editor| !editor.is_empty());
        if chosen.is_none() && !io::stdin().is_terminal() {
            return Err(Problem::invalid("there is no terminal for an editor")
                .hint(format!("set VISUAL or EDITOR, or {}", self.otherwise)));
        }
        let editor = chosen.unwrap_or_else(|| OsString::from("vi"));
        // As for git, the variable is a shell command, such as `code --wait`.
        let mut script = editor.clone();
        script.push(r#" "$1""#);
        let status = Command::new("/bin/sh").arg("-c").arg(script).arg("sh").arg(file).status().await;
        let status = status.map_err(|error| Problem::failed(format!("cannot start the editor: {error}")))?;
        if !status.success() {
            return Err(Problem::failed(format!("the editor {editor:?} failed ({status}), so nothing was changed"))
                .hint("VISUAL or EDITOR chooses the editor"));
        }
        Ok(())
    }
}
