//! The names of tasks' branches.
//!
//! A template has placeholders and no logic, so that it can be proved to give each task a name of its own.

use crate::{ids::TaskNumber, refusal::Refusal, text};

pub const DEFAULT_TEMPLATE: &str = "longshore/{{ number }}-{{ slug }}";

const MAX_SLUG_BYTES: usize = 40;

/// The parts of a name between its slashes.
#[derive(Clone, Debug, Default)]
pub struct Template(Vec<Vec<Piece>>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Number,
    Slug,
    Submitter,
    Repo,
}

#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub number: TaskNumber,
    pub title: &'a str,
    pub submitter: &'a str,
    pub repo: &'a str,
}

impl Template {
    pub fn parse(source: &str) -> Result<Self, Refusal> {
        let template = Self(source.split('/').map(pieces).collect::<Result<_, _>>()?);
        let Some(numbered) = template.0.iter().position(|part| tells_the_number(part)) else {
            return Err(Refusal::invalid("two tasks could get the same branch").hint(
                "put {{ number }} before or after the other placeholders, set off by - or /, as in ai/{{ number }}-{{ slug }}",
            ));
        };
        // A task titled "main" would need the folder `main/`, which git cannot have beside that branch.
        if template.0[..numbered].iter().any(|part| part.contains(&Piece::Slug)) {
            return Err(
                Refusal::invalid("a title would choose the branch's folder").hint("put {{ slug }} after the last /")
            );
        }
        let longest = "x".repeat(MAX_SLUG_BYTES);
        for word in ["", "lock", &longest] {
            let naming = Naming { number: TaskNumber(i64::MAX), title: word, submitter: word, repo: word };
            text::check_branch(&template.render(naming))
                .map_err(|it| it.hint(format!("write it like {DEFAULT_TEMPLATE}")))?;
        }
        Ok(template)
    }

    pub fn render(&self, naming: Naming<'_>) -> String {
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Number => naming.number.0.to_string(),
            Piece::Slug => slug(naming.title),
            Piece::Submitter => slug(naming.submitter),
            Piece::Repo => slug(naming.repo),
        };
        let part = |pieces: &Vec<Piece>| match pieces.iter().map(fill).collect::<String>().trim_matches('-') {
            "" if !pieces.is_empty() => "task".to_owned(),
            name => name.to_owned(),
        };
        self.0.iter().map(part).collect::<Vec<_>>().join("/")
    }
}

fn pieces(mut rest: &str) -> Result<Vec<Piece>, Refusal> {
    let unknown = |what: &str| {
        Refusal::invalid(format!("{what:?} is not a placeholder"))
            .hint("the placeholders are {{ number }}, {{ slug }}, {{ submitter }} and {{ repo }}")
    };
    let mut pieces = Vec::new();
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, from) = rest.split_at(brace);
        let (name, after) = from.strip_prefix("{{").and_then(|it| it.split_once("}}")).ok_or_else(|| unknown(from))?;
        pieces.extend((!before.is_empty()).then(|| Piece::Text(before.into())));
        pieces.push(match name.trim() {
            "number" => Piece::Number,
            "slug" => Piece::Slug,
            "submitter" => Piece::Submitter,
            "repo" => Piece::Repo,
            other => return Err(unknown(other)),
        });
        rest = after;
    }
    pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.into())));
    Ok(pieces)
}

/// Whether the number can be read back from one end of the part, whatever the other placeholders hold.
fn tells_the_number(part: &[Piece]) -> bool {
    fn leads<'a>(pieces: impl Iterator<Item = &'a Piece>) -> bool {
        let mut rest = pieces.skip_while(|piece| matches!(piece, Piece::Text(_)));
        let parts = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(|c: char| !c.is_ascii_digit()));
        rest.next() == Some(&Piece::Number) && rest.next().is_none_or(parts)
    }
    leads(part.iter()) || leads(part.iter().rev())
}

/// Whole words, where it has to be cut.
fn slug(text: &str) -> String {
    let slug = slug::slugify(text);
    let cut =
        slug.get(..=MAX_SLUG_BYTES).map(|cut| cut.rsplit_once('-').map_or(&cut[..MAX_SLUG_BYTES], |(words, _)| words));
    cut.unwrap_or(&slug).to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_template_that_could_fail_a_task_is_refused() {
        for (template, cause) in [
            ("ai/{{ slug }}", "same branch"),
            ("ai/{{ slug }}{{ number }}", "same branch"),
            ("{{ slug }}-{{ number }}-{{ submitter }}", "same branch"),
            ("{{ slug }}/{{ number }}", "folder"),
            ("ai/{number}", "not a placeholder"),
            ("ai/{{ number % 10 }}", "not a placeholder"),
            ("ai/{{ number }}.{{ slug }}", "not a valid branch"),
            ("ai//{{ number }}", "not a valid branch"),
            ("a i/{{ number }}", "not a valid branch"),
        ] {
            let refusal = Template::parse(template).unwrap_err();
            assert!(refusal.message.contains(cause), "{template}: {refusal}");
        }
        assert!(text::check_branch("HEAD").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_admitted_template_gives_every_task_a_valid_branch_of_its_own(
            source in r"(\{\{number\}\}|\{\{slug\}\}|\{\{submitter\}\}|[-/.1a]){1,6}",
            title in ".{0,60}",
        ) {
            let Ok(template) = Template::parse(&source) else { return Ok(()) };
            let mut owners = std::collections::HashMap::new();
            let words = ["", "1", "1-1", "11", "a1", "lock", &title];
            for number in [1, 11, 111] {
                for (title, submitter) in words.iter().flat_map(|title| words.map(|submitter| (title, submitter))) {
                    let branch = template.render(Naming { number: TaskNumber(number), title, submitter, repo: "r" });
                    prop_assert_eq!(text::check_branch(&branch), Ok(()));
                    prop_assert_eq!(*owners.entry(branch).or_insert(number), number);
                }
            }
        }
    }
}
