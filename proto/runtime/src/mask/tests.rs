use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const TOKEN: &str = "npm_4fT9\"q\\Zx/81LmPw0aB7cD";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIDummy0Dummy1Dummy2\n-----END PRIVATE KEY-----";

fn masks(secrets: &[(&str, &str)]) -> Masks {
    Masks::new(secrets.iter().flat_map(|(name, value)| fingerprints(name, value, b"salt")).collect()).unwrap()
}

fn mask(masks: &Masks, text: &str) -> String {
    String::from_utf8(masks.mask(text.into(), redacted)).unwrap()
}

#[test]
fn every_spelling_is_hidden() {
    let masks = masks(&[("npm", TOKEN), ("key", KEY), ("pin", "1234567")]);
    assert_eq!(mask(&masks, &format!("a {TOKEN} 1234567")), "a [redacted:npm] 1234567");
    let json = serde_json::json!([TOKEN, KEY]).to_string();
    assert_eq!(mask(&masks, &json), r#"["[redacted:npm]","[redacted:key]"]"#);
    assert_eq!(mask(&masks, &serde_json::json!(json).to_string()), r#""[\"[redacted:npm]\",\"[redacted:key]\"]""#);
    assert_eq!(mask(&masks, "?t=npm_4fT9%22q%5CZx%2F81LmPw0aB7cD&"), "?t=[redacted:npm]&");
    assert_eq!(mask(&masks, &KEY.replace('\n', "\r\n  ")), ["[redacted:key]"; 3].join("\r\n  "));
    for user in ["a", "ab", "abc"] {
        assert!(mask(&masks, &BASE64_STANDARD.encode(format!("{user}:{TOKEN}\n"))).contains("[redacted:npm]"));
    }
}

#[test]
fn pieces_of_any_size_give_what_the_whole_gives() {
    let masks = masks(&[("npm", TOKEN), ("one", "abcdefgh"), ("two", "efghijklmn"), ("same", "zzzzzzzz")]);
    let text = format!("npm {TOKEN}{TOKEN}\nabcdefghijklmn abcdefg {} npm_", "z".repeat(30));
    let whole = "npm [redacted:npm][redacted:npm]\n[redacted:one] abcdefg [redacted:same] npm_";
    for size in 1..=text.len() {
        let mut stream = Stream::default();
        let pieces = text.as_bytes().chunks(size);
        let mut masked: Vec<_> = pieces.flat_map(|piece| stream.pass(&masks, piece.into(), false, redacted)).collect();
        masked.extend(stream.pass(&masks, vec![], true, redacted));
        assert_eq!(String::from_utf8(masked).unwrap(), whole, "in pieces of {size}");
    }
}

#[test]
fn only_the_possible_start_of_a_secret_is_held_back() {
    let (masks, mut stream) = (masks(&[("npm", TOKEN)]), Stream::default());
    let mut pass = |text: &str| String::from_utf8(stream.pass(&masks, text.into(), false, redacted)).unwrap();
    assert_eq!(pass("waiting..."), "waiting...");
    assert_eq!(pass(" npm ci"), " ");
    assert_eq!(pass("\n"), "npm ci\n");
}

#[test]
fn a_secret_across_two_reads_is_found_and_hidden() {
    let (masks, filler) = (Arc::new(masks(&[("npm", TOKEN)])), ".".repeat(READ_BYTES - 5));
    let text = format!("{filler}{TOKEN}n");
    assert_eq!(masks.find(text.as_bytes()).unwrap()[0].secret, "npm");
    assert!(io::read_to_string(Masked::new(text.as_bytes(), masks)).unwrap() == format!("{filler}[redacted:npm]n"));
}

#[test]
fn the_lines_that_all_keys_share_are_commonplace() {
    let masks = masks(&[("key", KEY)]);
    let commonplace = |line: &str| masks.find(line.as_bytes()).unwrap()[0].commonplace;
    assert_eq!(KEY.lines().map(commonplace).collect::<Vec<_>>(), [true, false, true]);
}
