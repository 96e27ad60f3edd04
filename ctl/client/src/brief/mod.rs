//! A brief: Markdown, with the `enqueue` flags in optional YAML front matter.

mod front_matter;
mod settings;

use longshore_runtime::problem::Problem;
pub use settings::Settings;

use crate::Result;

#[derive(Debug, PartialEq)]
pub struct Brief {
    pub settings: Settings,
    /// Without the front matter, and without blank lines before or after.
    pub text: String,
}

impl Brief {
    /// `flags` win over the front matter.
    pub fn parse(document: &str, flags: Settings) -> Result<Self> {
        let (written, body) = front_matter::split(document)?;
        let blank: usize = body.split_inclusive('\n').take_while(|line| line.trim().is_empty()).map(str::len).sum();
        let text = body[blank..].trim_end();
        if text.is_empty() {
            return Err(Problem::invalid("the brief is empty").hint("say what the agent should do"));
        }
        Ok(Self { settings: flags.over(written), text: text.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::values::Pair;

    fn parse(document: &str) -> Result<Brief> {
        Brief::parse(document, Settings::default())
    }

    fn pair(key: &str, value: &str) -> Pair {
        Pair(key.into(), value.into())
    }

    #[test]
    fn front_matter_sets_what_flags_would() {
        let brief = parse(
            "\n\n---  \n# why\ntitle: 2024\npriority: -3\ntags: [auth, 1.10]\nmax_time: 20m\n\
             worker_labels: {os: linux, gpu: true}\n---\n\n    indented\n\n",
        );
        let settings = Settings {
            title: Some("2024".into()),
            priority: Some(-3),
            tag: vec!["auth".into(), "1.10".into()],
            max_time: Some(Duration::from_secs(1200)),
            worker_label: vec![pair("os", "linux"), pair("gpu", "true")],
            ..Settings::default()
        };
        assert_eq!(brief.unwrap(), Brief { settings, text: "    indented".into() });
    }

    #[test]
    fn a_list_may_be_one_value_or_none() {
        let settings = parse("---\ntag: auth\nworker_label: os=linux\n---\nx").unwrap().settings;
        assert_eq!((settings.tag, settings.worker_label), (vec!["auth".into()], vec![pair("os", "linux")]));
        assert_eq!(parse("---\ntags:\nmax_time:\n---\nx").unwrap().settings, Settings::default());
    }

    #[test]
    fn flags_win() {
        let flags = Settings { agent: Some("codex".into()), tag: vec!["b".into()], ..Settings::default() };
        let settings = Brief::parse("---\nagent: claude\nrepo: api\ntag: [a]\n---\nx", flags).unwrap().settings;
        assert_eq!((settings.agent.unwrap(), settings.repo.unwrap()), ("codex".into(), "api".into()));
        assert_eq!(settings.tag, ["b"]);
    }

    #[test]
    fn a_fault_is_reported_with_its_line_in_the_file() {
        for (document, line, cause) in [
            ("\n---\nrepo: api\nagnet: claude\n---\nx", 4, "agnet"),
            ("---\npriority: high\n---\nx", 2, "i32"),
            ("---\nrepo: api\nmax_time: 20\n---\nx", 3, "90s"),
            ("---\nrepo: a\nrepo: b\n---\nx", 3, "repo"),
            ("---\nrepo: api\n\nFix the login", 1, "not closed"),
        ] {
            let message = parse(document).unwrap_err().message;
            assert!(message.contains(&format!("line {line}")) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_markdown_rule_is_not_front_matter() {
        for document in
            ["---\nFix it", "---\n\nFix it: now\n\n---\nMore", "---\n# Fix it\n---\nMore", "a\n---\nb: c\n---"]
        {
            assert_eq!(parse(document).unwrap(), Brief { settings: Settings::default(), text: document.into() });
        }
    }

    #[test]
    fn a_brief_needs_words() {
        for document in ["", " \n\t\n", "---\ntitle: t\n---\n\n", "---\n---"] {
            assert_eq!(parse(document).unwrap_err().message, "the brief is empty");
        }
    }
}
