//! What a secret looks like in text, in a form that does not give it away.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use longshore_proto::v1::Fingerprint;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{Context, Digest, SHA256};

/// Hiding anything shorter would mangle ordinary words, and show by their gaps what it is.
pub const SHORTEST: usize = 8;

/// A value from this length on can spare a longer prefix, and the prefixes of its base64.
const LONG: usize = 16;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Every OpenSSH key begins so.
const OPENSSH_PREAMBLE: &str = "b3BlbnNzaC1rZXktdjE";

/// One for each spelling of `value`. None spans lines, so a line's end settles all that is before it.
pub fn fingerprints(secret: &str, value: &str, salt: &[u8]) -> Vec<Fingerprint> {
    let value = value.trim();
    let lines: Vec<_> = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST).collect();
    let mut spellings = BTreeMap::new();
    let has_keys = lines.iter().any(|line| looks_like_a_key(line));
    for line in lines {
        let commonplace = has_keys && !looks_like_a_key(line);
        spellings.extend(escaped(line).into_iter().chain([line.to_owned()]).map(|text| (text, commonplace)));
    }
    if value.len() >= SHORTEST {
        spellings.extend(escaped(value).map(|text| (text, false)));
    }
    if value.len() >= LONG {
        // Base64 spells bytes in three ways, by where they fall in what is encoded.
        let whole_groups = |skip| value.as_bytes()[skip..].as_chunks::<3>().0.as_flattened();
        spellings.extend((0..3).map(|skip| (BASE64_STANDARD_NO_PAD.encode(whole_groups(skip)), false)));
        // `base64` and `openssl` break their lines after so many bytes. Key files begin alike, so they are left out.
        for width in [57, 48].into_iter().filter(|width| value.len() > *width && !value.contains('\n')) {
            let lines = value.as_bytes().chunks(width).map(|line| line.as_chunks::<3>().0.as_flattened());
            spellings.extend(lines.filter(|it| it.len() >= LONG).map(|it| (BASE64_STANDARD_NO_PAD.encode(it), false)));
        }
    }
    let prefix = if value.len() >= LONG { 3 } else { 2 };
    let print =
        |(text, commonplace): (String, bool)| Fingerprint { commonplace, ..literal(secret, &text, prefix, salt) };
    spellings.into_iter().map(print).collect()
}

/// The fingerprint of exactly `text`, which shows so many bytes of it.
pub fn literal(secret: &str, text: &str, shown: usize, salt: &[u8]) -> Fingerprint {
    Fingerprint {
        secret: secret.to_owned(),
        length: text.len() as u32,
        prefix: text.bytes().take(shown).collect(),
        salt: salt.to_vec().into(),
        digest: digest(salt, text.as_bytes()).as_ref().to_vec().into(),
        commonplace: false,
    }
}

pub(super) fn digest(salt: &[u8], text: &[u8]) -> Digest {
    let mut context = Context::new(&SHA256);
    context.update(salt);
    context.update(text);
    context.finish()
}

/// In JSON, in JSON that JSON quotes, as an agent's tool output is, and in a URL, each in the common dialects.
fn escaped(text: &str) -> [String; 7] {
    let json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let (once, url) = (json(text), utf8_percent_encode(text, RESERVED));
    let as_go = once.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let as_git =
        url.clone().map(|part| if part.starts_with('%') { part.to_lowercase() } else { part.into() }).collect();
    let url = url.to_string();
    [json(&once), once.replace('/', "\\/"), as_go, once, as_git, url.replace("%2F", "/"), url]
}

/// Unlike the lines that all key files of a kind share, such as `-----BEGIN PRIVATE KEY-----`.
fn looks_like_a_key(line: &str) -> bool {
    let random = |word: &str| word.len() >= LONG && word.contains(|it: char| it.is_ascii_digit());
    !line.starts_with(OPENSSH_PREAMBLE) && line.split(|it: char| !it.is_ascii_alphanumeric() && it != '+').any(random)
}
