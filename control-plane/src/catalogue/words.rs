//! What a search finds. A word is a run of letters and digits, and any other character but a space is a word by itself.

/// Words that begin with the same so many characters are entered as one.
const LONGEST: usize = 32;
/// A longer run is no name in camel case, but a hash or an encoding.
const LONGEST_NAME: usize = 80;

pub struct Search {
    /// What stood between its spaces, or in double quotes, in lower case.
    phrases: Vec<String>,
    /// The words of those, longest first.
    pub words: Vec<String>,
}

impl Search {
    pub fn new(text: &str) -> Self {
        let mut words: Vec<String> =
            text.split('"').flat_map(runs).map(|run| folded(run).take(LONGEST).collect()).collect();
        words.sort_by(|one, other| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
        words.dedup();
        let (bare, quoted) = (text.split('"').step_by(2), text.split('"').skip(1).step_by(2));
        let phrases = bare.flat_map(str::split_whitespace).chain(quoted.map(str::trim));
        Self { phrases: phrases.map(|phrase| folded(phrase).collect()).collect(), words }
    }

    pub fn finds(&self, texts: [&str; 2]) -> bool {
        let lower = texts.map(|text| folded(text).collect::<String>());
        if !self.phrases.iter().all(|phrase| lower.iter().any(|text| text.contains(phrase.as_str()))) {
            return false;
        }
        let mut missing: Vec<&str> = self.words.iter().map(String::as_str).collect();
        each_word(texts, |word| missing.retain(|beginning| !word.starts_with(beginning)));
        missing.is_empty()
    }
}

/// In lower case. `parseHTTPHeader` is also `httpheader` and `header`.
pub fn each_word(texts: [&str; 2], mut take: impl FnMut(&str)) {
    let mut word = String::new();
    for run in texts.into_iter().flat_map(runs) {
        for start in [0].into_iter().chain(humps(run)) {
            word.clear();
            if run.is_ascii() {
                word.push_str(&run[start..run.len().min(start + LONGEST)]);
                word.make_ascii_lowercase();
            } else {
                word.extend(folded(&run[start..]).take(LONGEST));
            }
            take(&word);
        }
    }
}

fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let first = text.chars().next()?;
        let (run, rest) = text.split_at(text.find(|it| !joins(it)).unwrap_or(text.len()).max(first.len_utf8()));
        text = rest;
        Some(run)
    })
}

/// From Thai on, scripts put no space between words, but for more of Latin and Greek.
fn joins(character: char) -> bool {
    character.is_alphanumeric() && matches!(character, ..'\u{e00}' | '\u{1e00}'..'\u{2000}')
}

/// Where the later parts of a name in camel case begin.
fn humps(run: &str) -> impl Iterator<Item = usize> {
    let name = if run.len() <= LONGEST_NAME { run } else { "" };
    name.char_indices().skip(1).filter_map(move |(at, character)| {
        let begins = character.is_uppercase()
            && (!name[..at].ends_with(char::is_uppercase) || name[at..].chars().nth(1).is_some_and(char::is_lowercase));
        begins.then_some(at)
    })
}

fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase).map(|it| if it == 'ς' { 'σ' } else { it })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_search_finds_the_beginnings_of_words_in_any_order_and_case() {
        let long = "a".repeat(40);
        let brief = format!("In parseHTTPHeader (src/net_io.rs), reach 100%. 修复登录页面 ΟΔΟΣ {long}");
        let finds = |search: &str| Search::new(search).finds(["Fix the ÜBER login", &brief]);
        let found =
            ["", "LOG", "reach über", "header", "httphead", "ParseHttp", "io.rs", "src/net_", "%", "登录", "οδος"];
        for search in found.into_iter().chain([long.as_str()]) {
            assert!(finds(search), "{search}");
        }
        for search in ["ogin", "login logout", "src/io", "net-io", "录登", "10%", "_%", &format!("{long}a")] {
            assert!(!finds(search), "{search}");
        }
        let quoted = [r#"reach "über login""#, r#""the üb"#, r#""login über""#];
        assert_eq!(quoted.map(finds), [true, true, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_text_is_found_by_the_beginnings_of_its_pieces_in_any_case_and_not_with_a_word_that_it_lacks(
            pieces in prop::collection::vec(("[a-cA-C1éÜΣςİ登录/_.%]{1,12}", "[a-cA-C1é录_]{0,40}"), 1..5),
            space in "[ \n\u{3000}]{1,2}",
        ) {
            let text: String = pieces.iter().flat_map(|(start, rest)| [start.as_str(), rest, &space]).collect();
            let starts: String = pieces.iter().rev().flat_map(|(start, _)| [start.as_str(), " "]).collect();
            let finds = |search: &str| Search::new(search).finds(["", &text]);
            assert!(finds(&starts) && finds(&starts.to_ascii_uppercase()) && finds(&format!("\"{text}\"")));
            assert!(!finds(&format!("{starts}z")));
        }
    }
}
