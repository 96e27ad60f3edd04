//! Which events are told of, and how.

use longshore_rules::{
    notify::{self, AnyNotice, Destination, Occasion, signature::SigningKey, slack::Post},
    pull::view::PullState,
    task::{Input, PullRequest},
};
use serde_json::json;

use crate::{
    pulls::is,
    run::{Run, workflow},
};

fn told(run: &mut Run, input: Input) -> Vec<Occasion> {
    let occasions = notify::occasions(&run.task, &run.decide(input.clone()).unwrap());
    run.feed(input);
    occasions.into_iter().map(|(_, occasion)| occasion).collect()
}

#[test]
fn a_pull_request_is_news_when_it_opens_and_when_it_ends_its_task() {
    let mut run = Run::new(workflow("quick"), |target| target.pull_request = PullRequest::Wanted);
    run.edits().passes().pushes();
    let merged = PullState::Merged { commit: None, by: None };
    for (state, expected) in [
        (PullState::Open, &[Occasion::PrOpen][..]),
        (PullState::Open, &[]),
        (PullState::Closed, &[Occasion::Cancelled]),
        (PullState::Open, &[Occasion::PrOpen]),
        (merged, &[Occasion::Succeeded]),
    ] {
        let input = is(&run, state);
        assert_eq!(told(&mut run, input), expected);
    }
}

#[test]
fn only_the_first_attempt_is_a_start() {
    let (mut fresh, mut later) = (Run::of("quick"), Run::of("quick"));
    later.edits();
    let lease = later.new_lease();
    assert_eq!(told(&mut fresh, Input::Lease(lease.clone())), [Occasion::Started]);
    assert_eq!(told(&mut later, Input::Lease(lease)), []);
}

#[test]
fn finished_stands_for_every_end() {
    let wants = |events| {
        let destination = Destination { events, ..Destination::default() };
        [Occasion::Started, Occasion::NeedsInput, Occasion::Succeeded, Occasion::Failed].map(|it| destination.wants(it))
    };
    assert_eq!(wants(None), [false, true, true, true]);
    assert_eq!(wants(Some(vec![Occasion::Finished])), [false, false, true, true]);
    assert_eq!(wants(Some(vec![Occasion::Failed])), [false, false, false, true]);
}

#[test]
fn a_signature_is_that_of_the_standards_own_example() {
    let key = SigningKey::new(concat!("whsec", "_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n")).unwrap();
    let signature = key.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
    assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    assert!(SigningKey::new("whsec_not base64").is_err());
}

#[test]
fn no_text_becomes_slacks_markup_or_outgrows_its_limits() {
    let hostile = "<!channel>";
    let notice: AnyNotice = serde_json::from_value(json!({
        "event": "needs_input", "at": "2027-01-01T00:00:00Z", "sequence": 3, "actor": hostile, "message": hostile,
        "id": "id", "number": 42, "title": hostile, "project": "default", "repo": "api", "submitter": "kim",
        "state": "needs_input", "branch": hostile, "pull_request": format!("https://git.example/>{hostile}"),
        "question": hostile.repeat(1000), "commands": vec![hostile; 12],
    }))
    .unwrap();
    let post = Post { notice: &notice, key: "key", channel: "C01", thread: None, chat_id: Some("U1><!channel") };
    let mut arguments = post.arguments();
    let mut plain = 0;
    for block in arguments["blocks"].as_array_mut().unwrap() {
        let texts = match block["type"].as_str() {
            Some("context") => block["elements"].as_array_mut().unwrap().iter_mut().collect(),
            _ => vec![&mut block["text"]],
        };
        for text in texts.into_iter().filter(|text| text["type"] == "plain_text") {
            assert!(text["text"].take().as_str().unwrap().len() <= 3000);
            plain += 1;
        }
    }
    assert!(plain == 3 && !arguments.to_string().contains("<!"), "{arguments}");
}

#[test]
fn a_refused_schedule_calls_its_owner_on_slack() {
    let notice: AnyNotice = serde_json::from_value(json!({
        "event": "schedule_refused", "at": "2027-01-01T00:00:00Z", "schedule": "deps", "message": "<!here> no price",
        "project": "default", "repo": "api", "owner": "kim", "commands": ["longshore schedule run deps"],
    }))
    .unwrap();
    let arguments =
        Post { notice: &notice, key: "key", channel: "C01", thread: None, chat_id: Some("U01") }.arguments();
    assert_eq!(arguments["text"], "The schedule `deps` *started nothing* <@U01>: &lt;!here&gt; no price");
    assert_eq!(arguments["blocks"][3]["elements"][0]["text"], "longshore schedule run deps");
}
