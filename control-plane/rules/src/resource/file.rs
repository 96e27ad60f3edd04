//! Resources as files: YAML documents, each with its `kind`, its `name` and perhaps its `revision`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Kind, MAX_DOCUMENT_BYTES, Reference, Valid, yaml};
use crate::{
    refusal::{At, Ground, Refusal},
    text,
};

const MOST_FAULTS_OF_A_DOCUMENT: usize = 20;

/// One valid document of a file.
#[derive(Debug)]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    /// The revision that it was written against.
    pub revision: Option<i64>,
    pub valid: Valid,
    file: String,
    lines: yaml::Lines,
}

impl Entry {
    /// With the file and the line of the field at fault in its message.
    pub fn locate(&self, refusal: Refusal) -> Refusal {
        locate(&self.file, self.lines.of(&refusal.field), refusal)
    }
}

/// What is wrong with some files.
#[derive(Debug, Default)]
pub struct Faults {
    /// Each with its file and its line.
    found: Vec<(String, u64, Refusal)>,
    /// The names of the documents that gave no entry, and the words of files that gave no documents.
    unread: BTreeSet<String>,
}

impl Faults {
    pub fn add(&mut self, entry: &Entry, refusal: Refusal) {
        self.found.push((entry.file.clone(), entry.lines.of(&refusal.field), refusal));
    }

    /// As [`Self::add`], unless the name that is missing may be that of a document which could not be read.
    pub fn add_dangling(&mut self, entry: &Entry, refusal: Refusal) {
        let is_excused = |it: &Reference| it.field == refusal.field && self.unread.contains(&it.name);
        if !entry.valid.references.iter().any(is_excused) {
            self.add(entry, refusal);
        }
    }

    /// The faults from `first` on are those of `source`.
    fn explain(&mut self, first: usize, source: &str) {
        if let Some((.., refusal)) = self.found.get_mut(first) {
            refusal.hint = yaml::debris(source).or(refusal.hint.take());
        }
    }

    /// Refuses with all of them, by file and line.
    pub fn check(&mut self) -> Result<(), Refusal> {
        self.found.sort_by(|one, other| (&one.0, one.1).cmp(&(&other.0, other.1)));
        Refusal::of_all(self.found.drain(..).map(|(file, line, refusal)| locate(&file, line, refusal)).collect())
    }
}

/// Reads files, each a name and its text. Where there are faults, the entries are what is left without the faulty
/// fields, and serve only to find more.
pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> (Vec<Entry>, Faults) {
    let (mut entries, mut faults, mut places) = (Vec::new(), Faults::default(), BTreeMap::new());
    for (file, source) in files {
        let (file, first) = (text::line(file, 300), faults.found.len());
        let documents = documents(source).unwrap_or_else(|(line, refusal)| {
            faults.found.push((file.clone(), line, refusal));
            let words = source.split(|c: char| c.is_whitespace() || "\"',[]{}".contains(c));
            faults.unread.extend(words.map(str::to_owned));
            Vec::new()
        });
        for (fields, lines) in documents {
            let Some(entry) = entry(&file, fields, lines, &mut faults) else { continue };
            let (kind, name, line) = (entry.kind, &entry.name, entry.lines.of(&["name".into()]));
            if let Some(first) = places.get(&(kind, name.clone())) {
                let refusal = Refusal::invalid(format!("the {kind} {name} is given twice; the first is in {first}"));
                faults.found.push((file.clone(), line, refusal.hint("keep one of them")));
                continue;
            }
            places.insert((kind, name.clone()), format!("{file}, line {line}"));
            entries.push(entry);
        }
        faults.explain(first, source);
    }
    (entries, faults)
}

/// Reads a file that holds one resource of a known kind, and so need not say its kind or its name.
pub fn single(kind: Kind, unnamed: &str, file: &str, source: &str) -> Result<Entry, Refusal> {
    let file = text::line(file, 300);
    let unreadable = |(line, refusal): (u64, Refusal)| {
        locate(&file, line, Refusal { hint: yaml::debris(source).or(refusal.hint.clone()), ..refusal })
    };
    let mut documents = documents(source).map_err(unreadable)?.into_iter();
    let (Some((mut fields, lines)), None) = (documents.next(), documents.next()) else {
        return Err(Refusal::invalid(format!("{file} must hold one {kind}, and nothing else"))
            .hint("`longshore apply -f` takes a file of several resources"));
    };
    let given = fields.entry("kind").or_insert(kind.as_str().into());
    if !given.as_str().is_some_and(|given| given.eq_ignore_ascii_case(kind.as_str())) {
        let refusal =
            Refusal::invalid(format!("the document is not a {kind}")).hint("`longshore apply -f` takes any kind");
        return Err(locate(&file, lines.of(&["kind".into()]), refusal));
    }
    fields.entry("name").or_insert(unnamed.into());
    let mut faults = Faults::default();
    let entry = entry(&file, fields, lines, &mut faults);
    faults.explain(0, source);
    faults.check()?;
    entry.ok_or_else(|| Refusal::invalid(format!("{file} cannot be read")))
}

fn documents(source: &str) -> Result<Vec<(yaml::Fields, yaml::Lines)>, (u64, Refusal)> {
    if source.len() > MAX_DOCUMENT_BYTES {
        return Err((1, Refusal::invalid("the file is over the limit of 1 MiB").hint("split it into several files")));
    }
    yaml::read(source)
}

/// Takes out each field at fault in turn, to find the next.
fn entry(file: &str, mut fields: yaml::Fields, lines: yaml::Lines, faults: &mut Faults) -> Option<Entry> {
    let mut removed: Vec<String> = Vec::new();
    for _ in 0..MOST_FAULTS_OF_A_DOCUMENT {
        let refusal = match admit(fields.clone()) {
            Ok((kind, name, revision, valid)) => {
                return Some(Entry { kind, name, revision, valid, file: file.into(), lines });
            }
            Err(refusal) => refusal,
        };
        // A fault that misses or names what was taken out is not the file's.
        let cause = refusal.message.split(", expected").next().unwrap_or_default();
        let mut words = cause.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_in_the_file = refusal.field.first().is_some_and(|field| fields.contains_key(field));
        let is_own = removed.is_empty() || is_in_the_file && !words.any(|word| removed.iter().any(|it| it == word));
        let taken = take_out(&mut fields, &refusal.field);
        if is_own {
            faults.found.push((file.into(), lines.of(&refusal.field), refusal));
        }
        let Some(name) = taken else { break };
        removed.push(name);
    }
    faults.unread.extend(fields.get("name").and_then(Value::as_str).map(str::to_owned));
    None
}

/// Removes the field that a path begins with, or of a map only the entry. Returns the name of what went.
fn take_out(fields: &mut yaml::Fields, path: &[String]) -> Option<String> {
    let (first, rest) = path.split_first().filter(|(first, _)| !["kind", "name"].contains(&first.as_str()))?;
    let inner = rest.first().zip(fields.get_mut(first).and_then(Value::as_object_mut));
    let entry = inner.and_then(|(key, map)| map.shift_remove_entry(key));
    entry.or_else(|| fields.shift_remove_entry(first)).map(|(name, _)| name)
}

pub fn render(kind: Kind, name: &str, revision: Option<i64>, document: &Value) -> Result<String, Refusal> {
    let heading = [("kind", json!(kind.as_str())), ("name", json!(name))];
    let heading = heading.into_iter().chain(revision.map(|revision| ("revision", json!(revision))));
    let mut fields: Map<_, _> = heading.map(|(field, value)| (field.to_owned(), value)).collect();
    fields.extend(document.as_object().cloned().unwrap_or_default());
    yaml::write(&fields)
}

fn admit(mut fields: Map<String, Value>) -> Result<(Kind, String, Option<i64>, Valid), Refusal> {
    let mut word = |field: &str| match fields.shift_remove(field) {
        Some(Value::String(word)) => Ok(word),
        _ => Err(Refusal::invalid(format!("the document has no `{field}`"))
            .hint("begin each with lines such as `kind: repo` and `name: api`, and part them with `---`")),
    };
    let kind: Kind = word("kind")?.to_lowercase().parse().at(["kind"])?;
    let name = word("name")?;
    let revision = fields.shift_remove("revision").map(|revision| {
        let number = revision.as_u64().and_then(|number| u32::try_from(number).ok());
        number.map(i64::from).ok_or_else(|| Refusal::invalid("the revision is not a whole number, from 0"))
    });
    let revision = revision.transpose().at(["revision"])?;
    // Such a field's entries are all commented out.
    fields.retain(|_, value| !value.is_null());
    let valid = kind.admit(&name, &fields.into())?;
    Ok((kind, name, revision, valid))
}

fn locate(file: &str, line: u64, refusal: Refusal) -> Refusal {
    // What a file names and the deployment lacks is a fault of the file.
    let ground = if refusal.ground == Ground::Unknown { Ground::Invalid } else { refusal.ground };
    Refusal { ground, message: format!("{file}, line {line}: {refusal}"), ..refusal }
}
