//! Pages that people attach to a task, such as a design or an incident.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{EventKind, turn::Turn};
use crate::{refusal::Refusal, text};

const MOST_LINKS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub url: String,
    pub label: Option<String>,
}

impl Turn<'_> {
    /// A URL that it has already gets the new label.
    pub fn add_link(&mut self, Link { url, label }: Link) -> Result<(), Refusal> {
        text::check_value("link's URL", &url, 2048)?;
        label.iter().try_for_each(|label| text::check_value("link's label", label, 200))?;
        let is_page = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        // It is not quoted, since it may hold a token.
        let url = Url::parse(&url).ok().filter(is_page).ok_or_else(|| {
            Refusal::invalid("a link must be an http or https URL without credentials")
                .hint("give a page's whole address")
        })?;
        let (link, links) = (Link { url: url.into(), label }, &mut self.task.links);
        let message = format!("linked {}", link.url);
        match links.iter().position(|own| own.url == link.url) {
            Some(index) if links[index] == link => return Ok(()),
            Some(index) => links[index] = link,
            None if links.len() < MOST_LINKS => links.push(link),
            None => return Err(Refusal::invalid(format!("a task may have at most {MOST_LINKS} links"))),
        }
        self.note(EventKind::Edited, None, message);
        Ok(())
    }

    /// `which` is a URL, or else a label.
    pub fn remove_link(&mut self, which: &str) -> Result<(), Refusal> {
        let (number, url) = (self.task.number, Url::parse(which).ok().map(String::from));
        let is_meant = |link: &mut Link| Some(&link.url) == url.as_ref() || link.label.as_deref() == Some(which);
        let removed: Vec<_> = self.task.links.extract_if(.., is_meant).map(|link| link.url).collect();
        if removed.is_empty() {
            return Err(Refusal::unknown(format!(
                "{number} has no link {:?} that was added to it",
                text::line(which, 200)
            ))
            .hint(format!("`longshore task link list {number}` shows them; its ticket and its pull request stay")));
        }
        self.note(EventKind::Edited, None, format!("unlinked {}", text::list(removed)));
        Ok(())
    }
}
