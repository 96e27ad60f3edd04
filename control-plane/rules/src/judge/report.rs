//! The report file that any agent may write. Fields that it adds are passed over.

use serde::Deserialize;

use crate::{text, workflow::PlannedStage};

pub const MAX_REPORT_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub(super) struct Report {
    status: Option<String>,
    verdict: Option<String>,
    pub summary: Option<String>,
    pub question: Option<String>,
    pub findings: Option<Vec<Finding>>,
    pub stages: Option<Vec<PlannedStage>>,
}

#[derive(Deserialize)]
pub(super) struct Finding {
    pub title: String,
    #[serde(default)]
    pub blocking: bool,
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
