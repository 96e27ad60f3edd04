//! Briefs, answers and messages that start with a dash. A mistyped flag is never taken for one.

use std::env;

use clap::{ArgMatches, Command};

/// The commands whose last argument is free text, and that argument. Unlike the rest, they cannot be deferred.
const FREE_TEXT: [(&[&str], &str); 5] = [
    (&["inbox", "reply"], "text"),
    (&["inbox", "escalate"], "question"),
    (&["run"], "words"),
    (&["answer"], "text"),
    (&["task", "send"], "message"),
];

/// Reads this process's arguments.
pub fn parse(command: fn() -> Command) -> clap::error::Result<ArgMatches> {
    if env::args_os().any(|word| word.to_str().is_some_and(is_dashed_text)) {
        let matches =
            FREE_TEXT.iter().fold(command(), |command, (path, id)| lenient(command, path, id)).try_get_matches()?;
        let text = FREE_TEXT.iter().find_map(|(path, id)| {
            path.iter().try_fold(&matches, |outer, name| outer.subcommand_matches(name))?.get_one::<String>(id)
        });
        if text.is_some_and(|text| is_dashed_text(text)) {
            return Ok(matches);
        }
    }
    command().try_get_matches()
}

fn lenient(command: Command, path: &[&str], id: &str) -> Command {
    match path {
        [] => command.mut_arg(id, |text| text.allow_hyphen_values(true)),
        [name, rest @ ..] => command.mut_subcommand(name, |inner| lenient(inner, rest, id)),
    }
}

/// A flag is dashes and then one word that starts with a letter, with or without `=VALUE`.
fn is_dashed_text(word: &str) -> bool {
    let rest = word.trim_start_matches('-');
    let name = rest.split('=').next().unwrap_or(rest);
    let is_flag = name.starts_with(|first: char| first.is_ascii_alphabetic()) && !name.contains(char::is_whitespace);
    word.starts_with('-') && !rest.is_empty() && !is_flag
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_flag_is_no_text_whatever_its_value(flag in r"-{1,3}[a-zA-Z][a-z-]{0,8}(=[ -~\né]{0,8})?|-{1,3}") {
            assert!(!is_dashed_text(&flag));
        }

        #[test]
        fn a_list_front_matter_or_a_sentence_is_text(start in r"- |---\r?\n|-[0-9]|--?[a-z]{1,5} |-語", rest in r"[ -~\n]{0,12}") {
            let text = format!("{start}{rest}");
            assert!(is_dashed_text(&text) && !is_dashed_text(&format!("a{text}")));
        }
    }
}
