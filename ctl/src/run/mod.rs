//! `run`: enqueue a brief and follow it, first setting up whatever is missing.

pub mod agent;
mod base;
mod checks;
mod following;
mod local;

use std::{collections::BTreeSet, path::Path};

use clap::Args;
use following::Scene;
use local::Local;
use longshore_client::{
    Result,
    brief::Brief,
    checkout::{self, Checkout},
    command::{
        Exit, Session, config,
        enqueue::{self, Order},
        resource,
        ticket::Source,
    },
    output::Output,
};
use longshore_runtime::problem::Problem;

use crate::up::Sandbox;

#[derive(Args)]
pub struct Run {
    /// What the agent should do; or the name of a file that says so, or `-` for stdin
    #[arg(value_name = "BRIEF", conflicts_with_all = ["brief", "brief_file"])]
    words: Option<String>,
    #[command(flatten)]
    order: Order,
    /// The sandbox of a local deployment that this starts. `none` also lets this checkout's tasks run without one
    /// [default: bwrap]
    #[arg(long)]
    sandbox: Option<Sandbox>,
    /// A ticket to take as the brief: a key such as ENG-12 or acme/api#12, or a URL
    #[arg(long, value_name = "KEY_OR_URL", conflicts_with_all = ["words", "brief", "brief_file", "expect_digest", "sandbox"])]
    ticket: Option<String>,
    /// The project whose board has the ticket, where several could
    #[arg(long, value_name = "NAME", requires = "ticket", conflicts_with_all = ["words", "brief", "brief_file"])]
    project: Option<String>,
    /// Show what the task would get, and start, register and enqueue nothing
    #[arg(long, conflicts_with = "sandbox")]
    dry_run: bool,
}

impl Run {
    pub async fn run(mut self, session: &Session) -> Result<Exit> {
        if let Some(ticket) = self.ticket.take() {
            return self.run_ticket(session, ticket).await;
        }
        let (output, sandbox, dry_run) = (&session.output, self.sandbox, self.dry_run);
        let mut brief = self.read(output)?;
        let checkout = Checkout::find().await;
        let local = Local::start_if_meant(session, &checkout, &brief.settings, sandbox, dry_run).await?;
        let mut link = session.connect().await?;
        let mut checkout = checkout.ok();

        let (repos, settings) = (resource::repos(&link).await?, &mut brief.settings);
        let mut repo = match (&settings.repo, &checkout) {
            (Some(name), _) => repos.iter().find(|repo| repo.name == *name).cloned(),
            (None, Some(checkout)) => enqueue::repo_of(checkout, &repos).await?.cloned(),
            (None, None) => None,
        };
        if let (Some(local), None, Some(checkout)) = (&local, &settings.repo, &checkout) {
            repo = Some(local.admit(&link, checkout, repo, &repos).await?);
        }
        let repo = repo.or_else(|| repos.first().filter(|_| repos.len() == 1 && settings.repo.is_none()).cloned());
        if let Some(repo) = &repo {
            settings.repo = Some(repo.name.clone());
            match &checkout {
                // It starts from other tasks' work.
                Some(own) if own.is_at(&repo.url) && (!settings.after.is_empty() || settings.parent.is_some()) => {}
                Some(own) if own.is_at(&repo.url) => base::start_from_head(own, settings, output).await?,
                Some(other) => {
                    // Only a clone's files and commits say anything about the repo.
                    if !other.is_clone_of(&repo.url).await {
                        checkout = None;
                    }
                    base::announce_remote(checkout.as_ref(), repo, settings, local.is_some(), output).await?;
                }
                None => {}
            }
            if let Some(local) = &local {
                if settings.agent.is_none() && config::chosen_agent(&link, &repo.name).await?.is_none() {
                    settings.agent = Some(agent::choose()?);
                }
                local.warn_if_unsandboxed(repo)?;
            }
        }

        let request = enqueue::request(brief, checkout::author().await)?;
        if dry_run {
            return enqueue::show_preview(session, &link, request).await.map(|()| Exit::SUCCESS);
        }
        if let Some(local) = &local {
            let stages = enqueue::preview(&link, request.clone()).await?.stages;
            for agent in stages.into_iter().filter_map(|stage| stage.agent).collect::<BTreeSet<_>>() {
                if local.equip_for(&link, &agent).await? {
                    link = session.connect().await?;
                }
            }
        }

        Scene { local, repo, checkout }.follow(session, &link, enqueue::submit(&link, request)).await
    }

    /// A ticket's board names its repo, so nothing is started or registered for it.
    async fn run_ticket(self, session: &Session, ticket: String) -> Result<Exit> {
        let (source, settings) = (Source::one(ticket, self.project), self.order.settings);
        if self.dry_run {
            return source.enqueue(session, settings, true).await;
        }
        let link = session.connect().await?;
        Scene::default().follow(session, &link, source.submit(&link, settings)).await
    }

    fn read(self, output: &Output) -> Result<Brief> {
        let Self { words, mut order, .. } = self;
        match words {
            // Nobody means a file's name as the whole of a brief.
            Some(name) if Path::new(&name).metadata().is_ok_and(|found| !found.is_dir()) => {
                output.note(&format!("Reading the brief from {name}"));
                order.brief_file = Some(name.into());
            }
            Some(name) if looks_like_a_path(&name) => {
                return Err(Problem::invalid(format!("there is no file {name:?} to read the brief from"))
                    .hint("correct the path, or use --brief if this is the brief's own text"));
            }
            words => order.brief = words.or(order.brief),
        }
        order.read()
    }
}

/// One word with an extension or a slash. A whole sentence may have no space in some scripts, so a slash counts only
/// among ASCII.
fn looks_like_a_path(text: &str) -> bool {
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
        end.starts_with(|first: char| first.is_ascii_alphabetic()) && end.chars().all(|it| it.is_ascii_alphanumeric())
    });
    let has_slash = text.is_ascii() && text.contains('/');
    !text.contains(char::is_whitespace) && !text.contains("://") && (has_extension || has_slash)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_path_is_told_from_a_sentence_and_from_an_address(
            path in r"(\.{0,2}/)?([a-z_-]{1,5}/){0,2}[a-zé]{1,5}\.(md|txt|h5)|[a-z]{1,5}/[a-z]{0,5}",
            sentence in r"[a-z]{1,8}\.?|v[0-9]\.[0-9]|修复/登录",
        ) {
            assert!(looks_like_a_path(&path));
            for text in [format!("Fix {path}"), format!("https://example.test/{path}"), sentence] {
                assert!(!looks_like_a_path(&text), "{text}");
            }
        }
    }
}
