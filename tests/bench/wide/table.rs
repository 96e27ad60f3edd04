//! The files in `tables/`, which say what is timed.
//!
//! A paragraph is played from top to bottom, several times on each team. A line is split as a shell would:
//!
//! | Words | Mean |
//! |---|---|
//! | `flat`, `linear` or `given`, first | How its time may grow. `given` is not timed: it prepares or tidies up |
//! | `GET PATH`, `POST PATH FIELD=VALUE...`, `POST PATH JSON`, `SOCKET PATH` | A request to the board |
//! | `TOOL NAME JSON` | A call of the MCP server |
//! | Any others | A command, run by the admin in a clone of the repo |
//! | `NAME=VALUE`, `LAPTOP` or `TERMINAL`, before a command | It has that variable, runs where nothing is set up, or in tmux |
//! | `=> TEXT`, last | It is timed until it says that, and then ended |
//! | `|| CODE`, last | It may also exit with that |
//! | `$name` | One of the [subjects](super::subjects), made once a round and before the clock starts |
//! | `$.field` | That of the round's latest reply in JSON that has one |

use std::{fs, path::Path};

/// For what prints one thing, or one page of things.
const FLAT: f64 = 3.0;
/// For what has ten times as much to print or to do.
pub const LINEAR: f64 = 12.0;

pub struct Line {
    /// How many times as long it may take on the large team.
    pub most: Option<f64>,
    pub action: Action,
    pub words: Vec<String>,
    pub until: Option<String>,
}

pub enum Action {
    Command(Setting),
    Get,
    Post,
    Socket,
    Tool,
}

#[derive(Default)]
pub struct Setting {
    pub env: Vec<(String, String)>,
    pub on_laptop: bool,
    pub in_terminal: bool,
    pub other_code: Option<i32>,
}

/// The paragraphs of all of them.
pub fn read() -> Vec<Vec<Line>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/bench/wide/tables");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let text: String = paths.iter().map(|path| fs::read_to_string(path).unwrap() + "\n").collect();
    let lines =
        |text: &str| text.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).map(Line::parse).collect();
    text.split("\n\n").map(lines).collect()
}

impl Line {
    fn parse(text: &str) -> Self {
        let mut words = shlex::split(text).unwrap_or_else(|| panic!("a quote is open in: {text}"));
        let most = match words.remove(0).as_str() {
            "flat" => Some(FLAT),
            "linear" => Some(LINEAR),
            "given" => None,
            _ => panic!("this begins with none of flat, linear and given: {text}"),
        };
        let mut after =
            |sign: &str| words.iter().position(|word| word == sign).and_then(|at| words.split_off(at).pop());
        let (until, other_code) = (after("=>"), after("||").map(|code| code.parse().unwrap()));
        let mut setting = Setting { other_code, ..Setting::default() };
        let action = loop {
            let word = words.remove(0);
            match (word.as_str(), word.split_once('=')) {
                ("GET", _) => break Action::Get,
                ("POST", _) => break Action::Post,
                ("SOCKET", _) => break Action::Socket,
                ("TOOL", _) => break Action::Tool,
                ("LAPTOP", _) => setting.on_laptop = true,
                ("TERMINAL", _) => setting.in_terminal = true,
                (_, Some((name, value))) => setting.env.push((name.into(), value.into())),
                _ => {
                    words.insert(0, word);
                    break Action::Command(setting);
                }
            }
        };
        Self { most, action, words, until }
    }

    pub fn title(&self) -> String {
        match self.action {
            Action::Command(_) => self.words.join(" "),
            Action::Get | Action::Socket => format!("GET {}", self.words[0]),
            Action::Post => format!("POST {}", self.words[0]),
            Action::Tool => format!("tool {}", self.words[0]),
        }
    }
}
