//! Markdown to and from ADF and HTML.

use longshore_forge::tracker::rich::{from_adf, from_html, to_adf, to_html};
use longshore_harness::tracker::is_adf;
use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::json;

#[test]
fn markdown_comes_back_as_it_went() {
    for markdown in [
        "# Title\n\nSome *words*, **strong** and ~~struck~~, `a<b>` and [a link](https://example.test/?a=1&b=2).",
        "````longshore\n# longshore\ntags:\n\t- \"*a* &amp; <b>\"  \n\n```\n````",
        "Set max_tries in R&D, not \\_this\\_, \\&amp; or `a\\_b`.\n\n```\nx\\_y \\& z\n```",
        "- [ ] to do\n- [x] done",
        "3. three\n4. four",
        "> Quoted\n\n- - -\n\n[`code`](https://example.test/)",
        "| a | b |\n| - | - |\n| 1 | 2 |",
    ] {
        assert!(is_adf(&to_adf(&[markdown])), "{markdown}");
        assert_eq!(from_adf(&to_adf(&[markdown])).unwrap(), markdown);
        assert_eq!(from_html(&to_html(markdown)).unwrap(), markdown);
    }
}

#[test]
fn any_markdown_makes_a_document_that_jira_takes() {
    let deep = "- ".repeat(5000) + "deep";
    for markdown in [
        "",
        "-\n-",
        ">",
        "```\n```",
        "- # heading\n  > quote\n  ***",
        "> > twice\n> # heading",
        "**`bold code`** *a *b* c*",
        "> | a |\n> | - |\n> | |",
        "| a |\n| - |\n| |",
        "<details>\n<b>x</b>\n</details>",
        "![](x.png) [](y)",
        "- - a",
        &deep,
    ] {
        assert!(is_adf(&to_adf(&[markdown])), "{markdown}: {}", to_adf(&[markdown]));
    }
    assert!(from_adf(&to_adf(&[&deep])).unwrap().contains("deep"));
    assert!(!is_adf(&json!({"version": 1, "type": "doc", "content": [{"type": "text", "text": "bare"}]})));
}

#[test]
fn html_in_markdown_stays_text() {
    assert_eq!(to_html("a <img src=x> b"), "<p>a &lt;img src=x&gt; b</p>\n");
    from_html(&"<div>".repeat(5000)).unwrap();
}

#[test]
fn what_only_an_editor_can_write_is_not_lost() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let line = json!([
        {"type": "mention", "attrs": {"id": "1", "text": "@Wanda"}}, text(" see "),
        {"type": "inlineCard", "attrs": {"url": "https://example.test/x"}}, text(" by "),
        {"type": "date", "attrs": {"timestamp": "1582152559000"}},
    ]);
    let document = json!({"type": "doc", "content": [
        {"type": "panel", "content": [{"type": "paragraph", "content": line}]},
        {"type": "taskList", "content": [{"type": "taskItem", "attrs": {"state": "DONE"}, "content": [text("Tested")]}]},
        {"type": "novelty", "content": [{"type": "codeBlock", "content": [text("# longshore\nagent: codex")]}]},
        {"type": "mediaSingle", "content": [{"type": "media", "attrs": {"alt": "shot.png"}}]},
    ]});
    let expected = "> @Wanda see <https://example.test/x> by 2020-02-19\n\n- [x] Tested\n\n\
        ```\n# longshore\nagent: codex\n```\n\n(attachment shot.png)";
    assert_eq!(from_adf(&document).unwrap(), expected);
    let task = r#"<ul data-type="taskList"><li data-checked="false"><label><input type="checkbox"><span></span></label><div><p>Test it</p></div></li></ul>"#;
    assert_eq!(from_html(task).unwrap(), "- [ ] Test it");
}

/// What a reader of the Markdown sees.
fn shown(markdown: &str) -> String {
    let text = |event| if let Event::Text(text) = event { Some(text.to_string()) } else { None };
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(text).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_jumble_of_marks_makes_a_document_that_jira_takes_and_that_can_be_read_again(
        markdown in r"(- |1\. |> |# |```|\*\*|~~|<b>|!?\[a\]\(b\)|\|a\|\n\|-\|\n|---|  |[a`*_|\\é]|\n|\n){0,24}",
    ) {
        let document = to_adf(&[&markdown]);
        assert!(is_adf(&document), "{document}");
        from_adf(&document).and(from_html(&to_html(&markdown))).unwrap();
    }

    #[test]
    fn plain_text_is_not_taken_for_marks(text in r"(&amp;|<b>|1\. |[a-cé_*`~#>&;\[\]()\\+=!-]){1,10}a") {
        let paragraph = json!({"type": "paragraph", "content": [{"type": "text", "text": text}]});
        assert_eq!(shown(&from_adf(&paragraph).unwrap()), text);
    }

    #[test]
    fn a_block_of_code_keeps_its_text_exactly(code in r"a(```|~~~|&amp;|</pre>|\\_|[a \t\n*é]){0,12}a") {
        let markdown = format!("{0}yaml\n{code}\n{0}", "`".repeat(40));
        for back in [from_adf(&to_adf(&[&markdown])), from_html(&to_html(&markdown))] {
            assert_eq!(shown(&back.unwrap()), format!("{code}\n"));
        }
    }
}
