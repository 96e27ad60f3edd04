//! Text in the JSON that commands and servers answer with.

use serde_json::Value;

#[track_caller]
pub fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else { panic!("{value} is not text") };
    text
}

#[track_caller]
pub fn assert_says(value: &Value, words: &str) {
    assert!(text(value).contains(words), "{value} lacks {words:?}");
}
