//! The text form of a join token.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use longshore_proto::v1::JoinToken;
use prost::Message;

use crate::problem::Problem;

const PREFIX: &str = "longshore_";

pub fn encode(token: &JoinToken) -> String {
    format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(token.encode_to_vec()))
}

/// White space is passed over, since chat and mail programs wrap long lines.
pub fn decode(text: &str) -> Result<JoinToken, Problem> {
    let text: String = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    text.strip_prefix(PREFIX)
        .and_then(|encoded| BASE64_URL_SAFE_NO_PAD.decode(encoded).ok())
        .and_then(|bytes| JoinToken::decode(bytes.as_slice()).ok())
        .filter(|token| !token.secret.is_empty())
        .ok_or_else(|| {
            Problem::invalid("this is not a Longshore token, or part of it is missing")
                .hint(format!("copy all that `longshore token create` printed, from `{PREFIX}` on"))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_token_is_read_and_a_cut_one_is_refused() {
        let token = JoinToken {
            servers: vec!["https://queue.example:7443".into()],
            ca_certificate: vec![7; 300].into(),
            secret: vec![9; 32].into(),
        };
        let text = encode(&token);
        assert_eq!(decode(&format!(" {}\r\n{}\n", &text[..80], &text[80..])), Ok(token));
        assert!((0..text.len()).all(|end| decode(&text[..end]).is_err()));
    }
}
