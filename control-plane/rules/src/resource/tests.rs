//! Resource files, and their schemas.

use std::{env, fs, path::Path};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Kind, file, schema};
use crate::refusal::Refusal;

fn parse(yaml: &str) -> Result<Vec<Value>, String> {
    let (entries, mut faults) = file::parse([("f", yaml)]);
    faults.check().map_err(|refusal| refusal.message)?;
    Ok(entries.into_iter().map(|entry| entry.valid.document).collect())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "kind: repo\nname: 123\nurl: u\nsetup: |\n  a\n  b\nenv: {MODE: 0755, ON: yes, V: 1.10}\n";
    let expected = json!({"url": "u", "setup": "a\nb\n", "env": {"MODE": "0755", "ON": "yes", "V": "1.10"}});
    for saved in [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("# ours\n\n---\n---\n# none\n---\n{clean}\n\n---\n"),
        format!("{clean}checks:\n  # test: {{command: x}}\nworker_labels:\n...\n"),
        format!("# joined by cat\n\u{feff}---\n{clean}"),
        clean.replace("kind: repo", "kind: Repo  # the kind"),
    ] {
        assert_eq!(parse(&saved), Ok(vec![expected.clone()]), "{saved:?}");
    }
    assert_eq!(parse("# nothing\n"), Ok(vec![]));
}

#[test]
fn a_fault_is_given_with_its_line() {
    for (fields, line, cause) in [
        ("checks:\n  a:\n    command: x\n    timout: 1m", 10, "unknown field `timout`"),
        ("checks:\n  a:\n    command: x\n    timeout: soon", 10, "checks.a.timeout"),
        ("checks:\n  a:\n    timeout: 1m", 8, "missing field `command`"),
        ("checks:\n  a: make", 8, "a map with a command"),
        ("cache_keys:\n  - a\n  - ../b", 9, "not a path inside"),
        ("allow_hosts:\n  - a\n  - [b]", 9, "expected a string"),
        ("env:\n  A: b\n  C-D: e", 9, "not a valid variable"),
        ("env:\n  A: b\n  C: [e]", 9, ""),
        ("setup: x\nmax_time: 90", 8, "at max_time"),
        ("setup: x\nworkflow: no such", 8, "not a valid workflow name"),
        ("setup: x\nrevision: -1", 8, "revision"),
        ("setup: x\nsetup: y", 8, "setup"),
        ("setup: a: b", 7, ""),
        ("---\n- kind: repo", 8, "not a map"),
        ("---\nname: x", 8, "no `kind`"),
        ("---\nname: x\nkind: rpeo", 9, "not a kind"),
        ("---\nkind: project\nname: p", 9, "given twice; the first is in f, line 2"),
    ] {
        let refusal =
            parse(&format!("kind: project\nname: p\n---\nkind: repo\nname: r\nurl: u\n{fields}\n")).unwrap_err();
        assert!(refusal.starts_with(&format!("f, line {line}: ")) && refusal.contains(cause), "{fields}: {refusal}");
    }
}

#[test]
fn every_fault_is_given_but_none_that_follows_from_another() {
    let lines = |yaml: &str| -> Vec<String> {
        let refusal = parse(yaml).unwrap_err();
        refusal.lines().filter_map(|line| Some(line.strip_prefix("f, line ")?.split_once(':')?.0.to_owned())).collect()
    };
    let several = "kind: repo\nname: r\nurl: u\nchekcs: {}\nmax_time: 90\nchecks:\n  one: make\n  two: {timout: 1m}\n\
                   base_branch: a..b\n---\nkind: rpeo\nname: x\n---\nkind: project\nname: p\nagnet: a\n";
    assert_eq!(lines(several), ["4", "5", "7", "8", "9", "11", "16"]);
    assert_eq!(lines("kind: repo\nname: r\nulr: u\n"), ["3"]);
    assert_eq!(lines("kind: repo\nname: r\nurl: u\nsetup: [x]\ncache_keys: [lock]\n"), ["4"]);
    assert_eq!(lines("kind: agent\nname: a\ntype: command\ncomand: x\n"), ["4"]);
    let endless = parse(&"kind: rpeo\nname: x\n---\n".repeat(1000)).unwrap_err();
    assert!(endless.starts_with("there are 1000 faults\n") && endless.ends_with(" more") && endless.len() < 5100);
}

#[test]
fn only_the_name_of_an_unread_document_excuses_a_reference() {
    for unread in ["kind: project\nname: \"shop-eu\"\n: [", "kind: porject\nname: shop-eu\n"] {
        for (project, is_excused) in [("shop-eu", true), ("shop", false)] {
            let repo = format!("kind: repo\nname: api\nurl: u\nproject: {project}\n");
            let (entries, mut faults) = file::parse([("f", unread), ("g", &repo)]);
            faults
                .add_dangling(&entries[0], Refusal { field: vec!["project".into()], ..Kind::Project.unknown(project) });
            assert_eq!(faults.check().unwrap_err().message.contains("no project named"), !is_excused, "{unread}");
        }
    }
}

#[test]
fn aliases_work_but_cannot_blow_a_file_up() {
    let shared = "{kind: repo, name: r, url: u, checks: {a: &a {command: x, timeout: 1m}, b: {<<: *a, command: y}}}";
    assert_eq!(parse(shared).unwrap()[0]["checks"]["b"], json!({"command": "y", "timeout": "1m"}));
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let deep = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(1000));
    assert!(parse(&"[".repeat(100_000)).unwrap_err().contains("recursion limit"));
    for bomb in [deep, wide] {
        let refusal = parse(&bomb).unwrap_err();
        assert!(refusal.contains("too large or too deep"), "{refusal}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_exported_as_it_is_read_back(
        text in r#"([ \t\n\r#:'"\\&*!|>%@`\-a\x1b\x7f\x{85}\x{a0}\x{2028}\x{feff}é]|---|\.\.\.|<<|null|true|no|1\.0|0x1){0,8}"#,
    ) {
        let name = if text.contains(char::is_control) || text.trim().is_empty() { "name" } else { &text };
        let document = json!({"url": "u", "checks": {name: {"command": format!("{text}x{text}")}}, "env": {"A": text}, "instructions": text});
        let yaml = file::render(Kind::Repo, "007", Some(1), &document).unwrap();
        prop_assert!(!yaml.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{yaml:?}");
        prop_assert_eq!(parse(&format!("{yaml}---\n")), Ok(vec![document]), "{:?}", yaml);
    }
}

#[test]
fn the_schemas_are_current() {
    for (name, schema) in schema::all() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../schemas").join(&name);
        let text = format!("{schema:#}\n");
        if env::var_os("LONGSHORE_TEST_UPDATE").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap() == text,
            "schemas/{name} is stale; run this with LONGSHORE_TEST_UPDATE=1"
        );
    }
}
