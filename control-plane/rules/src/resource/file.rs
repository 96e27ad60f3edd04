//! Resources as files: YAML documents, each with its `kind`, its `name` and perhaps its `revision`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Kind, MAX_DOCUMENT_BYTES, Valid, yaml};
use crate::{
    refusal::{At, Ground, Refusal},
    text,
};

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

/// Reads files, each a name and its text.
pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Vec<Entry>, Refusal> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut places = BTreeMap::new();
    for (file, source) in files {
        let file = text::line(file, 300);
        for (fields, lines) in documents(&file, source)? {
            let entry = entry(&file, fields, lines)?;
            let (kind, name, line) = (entry.kind, &entry.name, entry.lines.of(&["name".into()]));
            if let Some(first) = places.insert((kind, name.clone()), format!("{file}, line {line}")) {
                let refusal = Refusal::invalid(format!("the {kind} {name} is given twice; the first is in {first}"));
                return Err(locate(&file, line, refusal.hint("keep one of them")));
            }
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// Reads a file that holds one resource of a known kind, and so need not say its kind or its name.
pub fn single(kind: Kind, unnamed: &str, file: &str, source: &str) -> Result<Entry, Refusal> {
    let file = text::line(file, 300);
    let mut documents = documents(&file, source)?.into_iter();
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
    entry(&file, fields, lines)
}

fn documents(file: &str, source: &str) -> Result<Vec<(yaml::Fields, yaml::Lines)>, Refusal> {
    if source.len() > MAX_DOCUMENT_BYTES {
        return Err(Refusal::invalid(format!("{file} is over the limit of 1 MiB")).hint("split it into several files"));
    }
    yaml::read(source).map_err(|(line, refusal)| locate(file, line, refusal))
}

fn entry(file: &str, fields: yaml::Fields, lines: yaml::Lines) -> Result<Entry, Refusal> {
    let (kind, name, revision, valid) = admit(fields).map_err(|it| locate(file, lines.of(&it.field), it))?;
    Ok(Entry { kind, name, revision, valid, file: file.into(), lines })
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
