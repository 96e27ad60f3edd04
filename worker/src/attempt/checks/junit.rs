//! Reads JUnit XML, in the dialects that test runners write.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use longshore_proto::v1::TestStatus;
use quick_xml::{
    Reader, XmlVersion,
    escape::unescape,
    events::{BytesStart, Event},
};

const MAX_DEPTH: usize = 100;

/// A `<testcase>`.
pub struct Case<'a> {
    /// The names of the suites around it, from the outermost.
    pub suites: &'a [String],
    pub file: String,
    pub class: String,
    pub name: String,
    pub status: TestStatus,
    pub message: String,
    /// It failed outside the test's own code, as in a teardown.
    pub is_error: bool,
}

/// What is known of the `<testcase>` that is open.
#[derive(Default)]
struct Open {
    names: [String; 3],
    failure: Option<Failure>,
    /// The runner's own retries saw it fail.
    flaky: bool,
    skipped: bool,
    /// Node runs such a test, and passes over its failure.
    todo: bool,
}

struct Failure {
    is_error: bool,
    message: String,
    text: String,
    complete: bool,
}

/// Hands each test to `take`. An error ends a sentence that begins with the file's name.
pub fn read(bytes: &[u8], mut take: impl FnMut(Case) -> Result<(), String>) -> Result<(), String> {
    let text = declared_encoding(bytes).decode(bytes).0;
    let mut reader = Reader::from_str(&text);
    let config = reader.config_mut();
    (config.expand_empty_elements, config.allow_dangling_amp) = (true, true);
    let malformed = |offset: u64, why: &dyn std::fmt::Display| {
        let line = text.bytes().take(offset as usize).filter(|byte| *byte == b'\n').count() + 1;
        format!("is malformed XML at line {line}: {why}")
    };
    let (mut suites, mut open, mut depth) = (Vec::new(), None::<Open>, 0);
    loop {
        let (offset, event) = (reader.buffer_position(), reader.read_event());
        match event.map_err(|error| malformed(reader.error_position(), &error))? {
            Event::Start(_) if depth == MAX_DEPTH => return Err(format!("nests over {MAX_DEPTH} elements")),
            Event::Start(element) => {
                depth += 1;
                let entered = match (element.local_name().as_ref(), &mut open) {
                    (_, Some(open)) => open.enter(&element),
                    ("testsuite", None) => attribute(&element, "name").map(|name| suites.push(name)),
                    ("testcase", None) => Open::new(&element).map(|case| open = Some(case)),
                    _ => Ok(()),
                };
                entered.map_err(|error| malformed(offset, &error))?;
            }
            Event::End(element) => {
                depth -= 1;
                match (element.local_name().as_ref(), &mut open) {
                    ("testcase", open) => open.take().map_or(Ok(()), |open| take(open.close(&suites)))?,
                    ("testsuite", None) => drop(suites.pop()),
                    (_, Some(Open { failure: Some(failure), .. })) => failure.complete = true,
                    _ => {}
                }
            }
            Event::Eof if depth > 0 => return Err(malformed(offset, &"it ends before its elements do")),
            Event::Eof => return Ok(()),
            content => {
                if let Some(Open { failure: Some(Failure { text, complete: false, .. }), .. }) = &mut open {
                    text.push_str(&text_of(&content));
                }
            }
        }
    }
}

/// A byte order mark outranks it. A declaration that can be read as ASCII is not in UTF-16, whatever it says.
fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes).read_event() else { return UTF_8 };
    let label = declaration.encoding().and_then(Result::ok);
    label
        .and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .map_or(UTF_8, Encoding::output_encoding)
}

/// Runners copy a test's words into a value without much care, so one with an unknown entity is taken as it stands.
fn attribute(element: &BytesStart, name: &str) -> quick_xml::Result<String> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(String::new()) };
    let value = found.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| found.value.clone());
    // Node escapes a quote twice.
    Ok(value.replace("&quot;", "\""))
}

fn text_of<'a>(event: &'a Event) -> Cow<'a, str> {
    match event {
        Event::Text(_) | Event::CData(_) => Cow::Borrowed(event),
        Event::GeneralRef(name) => unescape(&format!("&{};", &**name)).unwrap_or_default().into_owned().into(),
        _ => Cow::default(),
    }
}

impl Open {
    fn new(element: &BytesStart) -> quick_xml::Result<Self> {
        let get = |name| attribute(element, name);
        // GoogleTest and CTest say it here.
        let skipped = ["disabled", "notrun", "skipped"].contains(&get("status")?.as_str());
        Ok(Self { names: [get("file")?, get("classname")?, get("name")?], skipped, ..Self::default() })
    }

    fn enter(&mut self, element: &BytesStart) -> quick_xml::Result<()> {
        match element.local_name().as_ref() {
            kind @ ("failure" | "error") if self.failure.is_none() => {
                let (is_error, message) = (kind == "error", attribute(element, "message")?);
                self.failure = Some(Failure { is_error, message, text: String::new(), complete: false });
            }
            "flakyFailure" | "flakyError" => self.flaky = true,
            "skipped" => (self.skipped, self.todo) = (true, attribute(element, "type")? == "todo"),
            _ => {}
        }
        Ok(())
    }

    fn close(self, suites: &[String]) -> Case<'_> {
        let Self { names: [file, class, name], failure, flaky, skipped, todo } = self;
        let failure = failure.filter(|_| !todo);
        let status = match failure {
            Some(_) => TestStatus::Failed,
            None if skipped => TestStatus::Skipped,
            None if flaky => TestStatus::Flaky,
            None => TestStatus::Passed,
        };
        let is_error = failure.as_ref().is_some_and(|failure| failure.is_error);
        // Nextest's message is just the first line of the text.
        let words =
            |Failure { message, text, .. }| if text.trim_start().starts_with(&message) { text } else { message };
        Case { suites, file, class, name, status, message: failure.map(words).unwrap_or_default(), is_error }
    }
}
