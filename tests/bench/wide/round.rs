//! Playing a paragraph once on one team.

use std::{
    collections::HashMap,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use longshore_harness::{Cli, Laptop, Tmux, within_patience};
use reqwest::{Method, RequestBuilder, Url};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use uuid::Uuid;

use super::{
    subjects,
    table::{Action, Line, Setting},
    team::Team,
};

const UPGRADE: [(&str, &str); 4] = [
    ("connection", "upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "YSBrZXkgb2YgMTYgYnl0ZQ=="),
];

pub struct Round<'a> {
    team: &'a mut Team,
    subjects: HashMap<String, String>,
    replies: Vec<Value>,
    laptop: Option<Laptop>,
}

impl<'a> Round<'a> {
    /// What each line took. The team is at rest again afterwards.
    pub async fn play(team: &'a mut Team, lines: &[Line]) -> Result<Vec<Duration>> {
        let (mut round, mut times) = (Self { team, subjects: HashMap::new(), replies: vec![], laptop: None }, vec![]);
        for line in lines {
            times.push(round.time(line).await.with_context(|| line.title())?);
        }
        round.team.at_rest().await;
        Ok(times)
    }

    async fn time(&mut self, line: &Line) -> Result<Duration> {
        let mut words = Vec::new();
        for word in &line.words {
            words.push(self.fill(word).await?);
        }
        let (words, until): (Vec<_>, _) = (words.iter().map(String::as_str).collect(), line.until.as_deref());
        let (board, began) = (&self.team.board, Instant::now());
        let reply = match &line.action {
            Action::Command(setting) => return self.run(setting, &words, until).await,
            Action::Get => fetch(board.request(Method::GET, words[0]), until).await?,
            Action::Post => fetch(with_body(board.request(Method::POST, words[0]), &words[1..]), until).await?,
            Action::Socket => {
                let request = UPGRADE.iter().fold(board.request(Method::GET, words[0]), |it, (n, v)| it.header(*n, *v));
                hear(&mut request.send().await?.upgrade().await?, until.context("it has no `=>`")?).await?;
                Value::Null
            }
            Action::Tool => {
                let reply = self.team.mcp.try_call(words[0], serde_json::from_str(words[1])?).await;
                reply.map_err(|error| anyhow!("{error}"))?
            }
        };
        self.replies.push(reply);
        Ok(began.elapsed())
    }

    async fn run(&mut self, setting: &Setting, args: &[&str], until: Option<&str>) -> Result<Duration> {
        let mut cli = match setting.on_laptop {
            true => self.laptop.get_or_insert_with(subjects::laptop).cli.clone(),
            false => self.team.fleet.cli.clone().in_dir(&self.team.fleet.remote.clone),
        };
        for (name, value) in &setting.env {
            cli = cli.env(name, self.fill(value).await?);
        }
        match until {
            Some(text) if setting.in_terminal => return Ok(in_terminal(&cli, args, text).await),
            Some(text) => return until_ready(&cli, args, text).await,
            None => {}
        }
        let began = Instant::now();
        let output = cli.run(args).await;
        let (took, code) = (began.elapsed(), output.code);
        ensure!(code == 0 || Some(code) == setting.other_code, "exit {code}: {:.600}", output.stderr);
        self.replies.extend(serde_json::from_str(&output.stdout).ok());
        Ok(took)
    }

    async fn fill(&mut self, word: &str) -> Result<String> {
        let mut pieces = word.split('$');
        let mut filled = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_lowercase() && !"._".contains(c)).unwrap_or(piece.len());
            let (name, rest) = piece.split_at(end);
            filled += &(self.value(name).await? + rest);
        }
        Ok(filled)
    }

    async fn value(&mut self, name: &str) -> Result<String> {
        if name.starts_with('.') {
            let found = self.replies.iter().rev().find_map(|reply| reply.pointer(&name.replace('.', "/")));
            let found = found.with_context(|| format!("no reply has {name}"))?;
            return Ok(found.as_str().map_or_else(|| found.to_string(), str::to_owned));
        }
        if !self.subjects.contains_key(name) {
            self.subjects.insert(name.into(), subjects::make(self.team, name).await);
        }
        Ok(self.subjects[name].clone())
    }
}

fn with_body(request: RequestBuilder, fields: &[&str]) -> RequestBuilder {
    if let [json] = fields
        && json.starts_with('{')
    {
        return request.body(json.to_string());
    }
    let mut form = Url::parse("form:").unwrap();
    let fields = fields.iter().map(|field| field.split_once('=').unwrap());
    form.query_pairs_mut().extend_pairs(fields).append_pair("key", &Uuid::new_v4().to_string());
    request.header("content-type", "application/x-www-form-urlencoded").body(form.query().unwrap().to_owned())
}

/// Of a redirect, the reply is the `page` that it leads to.
async fn fetch(request: RequestBuilder, until: Option<&str>) -> Result<Value> {
    let mut response = request.send().await?;
    let status = response.status();
    ensure!(status.as_u16() < 400, "{status}: {:.600}", response.text().await?);
    while let Some(chunk) = within_patience("the board", response.chunk()).await? {
        if until.is_some_and(|text| String::from_utf8_lossy(&chunk).contains(text)) {
            return Ok(Value::Null);
        }
    }
    ensure!(until.is_none(), "it ended without {until:?}");
    let page = response.headers().get("location").and_then(|it| it.to_str().ok());
    Ok(page.map_or(Value::Null, |page| serde_json::json!({"page": page})))
}

/// It may say `text` on stdout or on stderr.
async fn until_ready(cli: &Cli, args: &[&str], text: &str) -> Result<Duration> {
    let (writer, mut reader) = tokio::net::unix::pipe::pipe()?;
    let (writer, mut command) = (writer.into_blocking_fd()?, tokio::process::Command::from(cli.command(args)));
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true);
    let began = Instant::now();
    let mut child = command.spawn()?;
    drop(command);
    hear(&mut reader, text).await?;
    let took = began.elapsed();
    kill_process(child.id().and_then(|id| Pid::from_raw(id.cast_signed())).unwrap(), Signal::TERM)?;
    within_patience("its end", child.wait()).await?;
    Ok(took)
}

async fn in_terminal(cli: &Cli, args: &[&str], text: &str) -> Duration {
    let (terminal, began) = (Tmux::run(cli, args).await, Instant::now());
    // `shows` pauses for longer and longer, which would be timed too.
    while began.elapsed() < Duration::from_secs(1) && !terminal.text().contains(text) {}
    terminal.shows(text).await;
    began.elapsed()
}

async fn hear(stream: &mut (impl AsyncRead + Unpin), text: &str) -> Result<()> {
    let mut heard = Vec::new();
    while !String::from_utf8_lossy(&heard).contains(text) {
        let read = within_patience(text, stream.read_buf(&mut heard)).await?;
        ensure!(read > 0, "it ended without {text:?}: {:.600}", String::from_utf8_lossy(&heard));
    }
    Ok(())
}
