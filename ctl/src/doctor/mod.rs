//! `doctor`: what could lose or hold up work, on this machine and in the deployment.
//!
//! A finding fails only where something that is in use is broken. What this machine may never need is a warning.

mod files;
mod local;
mod programs;
mod server;

use clap::Args;
use longshore_client::{
    Result,
    command::{Exit, Session},
    output::{
        Progress,
        table::{Cell, table},
        text,
    },
};
use longshore_proto::v1::{Finding, Level};
use longshore_runtime::{problem::Problem, word::Word};

#[derive(Args)]
pub struct Doctor {
    /// Make Longshore's own files private again, and remove what an interrupted `up` left half done
    #[arg(long)]
    fix: bool,
}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let progress = Progress::start(&session.output, "looking");
        let (mut findings, remote) = tokio::join!(programs::check(), server::check(session));
        findings.extend(files::check(self.fix));
        findings.extend(local::check(self.fix).await);
        findings.extend(remote);
        drop(progress);
        session.output.list(&findings, "", report)?;
        Ok(if findings.iter().any(|it| it.level() == Level::Failed) { Exit::FAILURE } else { Exit::SUCCESS })
    }
}

fn report(findings: &[Finding]) -> String {
    let rows = findings.iter().flat_map(|finding| {
        let style = match finding.level() {
            Level::Failed => text::BAD,
            Level::Warning => text::NOTICE,
            _ => text::GOOD,
        };
        let hint = finding
            .hint
            .as_ref()
            .map(|hint| ["".into(), "".into(), Cell::styled(text::STRONG, format!("hint: {hint}"))]);
        std::iter::once([
            Cell::styled(style, finding.level().word()),
            (&finding.check).into(),
            (&finding.message).into(),
        ])
        .chain(hint)
    });
    let count = |level| findings.iter().filter(|it| it.level() == level).count();
    let (failed, warnings) = (count(Level::Failed), text::count(count(Level::Warning), "warning"));
    format!("{}\n\n{failed} failed, {warnings}", table(["RESULT", "CHECK", "FINDING"], rows))
}

/// Good news, or a problem at this level.
fn finding(check: &str, level: Level, found: Result<String>) -> Finding {
    match found {
        Ok(message) => Finding { check: check.to_owned(), level: Level::Ok.into(), message, hint: None },
        Err(Problem { message, hint, .. }) => Finding { check: check.to_owned(), level: level.into(), message, hint },
    }
}

fn fixed(check: &str, message: String) -> Finding {
    Finding { check: check.to_owned(), level: Level::Fixed.into(), message, hint: None }
}
