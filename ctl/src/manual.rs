//! `completions` and `man`: the command line's own help, in the forms that shells and `man` read.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use longshore_client::{Result, output::Output};
use longshore_runtime::files::cannot;
use serde_json::json;

use crate::cli::Cli;

#[derive(Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Args)]
pub struct Man {
    /// Where the pages go, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Completions {
    pub fn run(self, output: &Output) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "longshore", &mut script);
        let script = String::from_utf8_lossy(&script);
        output.either(|| Ok(json!({"text": script})), || script.trim_end().to_owned())
    }
}

impl Man {
    pub fn run(self, output: &Output) -> Result<()> {
        let mut command = Cli::command().disable_help_subcommand(true).after_help(None);
        command.build();
        let written = fs::create_dir_all(&self.dir).and_then(|()| write_pages(&command, &self.dir));
        written.map_err(|error| cannot("write the pages to", &self.dir, &error))?;
        let dir = self.dir.to_string_lossy();
        output.either(|| Ok(json!({"dir": dir})), || format!("wrote a page for each command to {dir}"))
    }
}

fn write_pages(command: &Command, dir: &Path) -> io::Result<()> {
    // The library's own synopsis lists every flag, and without its value.
    let usage = command.clone().render_usage().to_string();
    let command = &command.clone().override_usage(usage.trim_start_matches("Usage: ").to_owned());
    clap_mangen::Man::new(command.clone()).source(concat!("longshore ", env!("CARGO_PKG_VERSION"))).generate_to(dir)?;
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).try_for_each(|inner| write_pages(inner, dir))
}
