//! The report file that any agent may write. Fields that it adds are passed over.

use serde::Deserialize;
use serde_json::Value;

use crate::{task::Removal, text, workflow::PlannedStage};

pub const MAX_REPORT_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub(super) struct Report {
    status: Option<String>,
    verdict: Option<String>,
    pub summary: Option<String>,
    pub question: Option<String>,
    pub findings: Option<Vec<Finding>>,
    pub criteria: Option<Vec<Answer>>,
    pub removed_tests: Option<Vec<Removal>>,
    pub stages: Option<Vec<PlannedStage>>,
}

#[derive(Deserialize)]
pub(super) struct Finding {
    pub title: String,
    #[serde(default)]
    pub blocking: bool,
    pub body: Option<String>,
    #[serde(alias = "file")]
    pub path: Option<String>,
    #[serde(default)]
    pub line: Value,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(alias = "id")]
    pub number: Value,
    pub met: bool,
    pub evidence: Option<String>,
}

/// From 1. Models write numbers in quotes too.
pub(super) fn number(value: &Value) -> Option<u32> {
    let number = value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())?;
    number.try_into().ok().filter(|number| *number > 0)
}

impl Report {
    /// `None` for a file that is missing or blank.
    pub fn parse(bytes: Option<&[u8]>) -> Result<Option<Self>, String> {
        let bytes = bytes.unwrap_or_default();
        if bytes.len() > MAX_REPORT_BYTES {
            return Err("the report is larger than 256 KiB".into());
        }
        match text::normalise(&String::from_utf8_lossy(bytes)).trim() {
            "" => Ok(None),
            json => serde_json::from_str(json).map(Some).map_err(|error| format!("the report is not valid: {error}")),
        }
    }

    pub fn status(&self) -> String {
        word(self.status.as_deref())
    }

    pub fn verdict(&self) -> String {
        word(self.verdict.as_deref())
    }
}

fn word(text: Option<&str>) -> String {
    text::line(text.unwrap_or_default(), 40).to_lowercase().replace([' ', '-'], "_")
}
