use longshore_harness::Fleet;
use serde_json::json;

use super::{BRIEF, FOLDER, brief_file, commit_example};

#[tokio::test]
async fn a_sound_brief_is_ready_and_no_agent_runs() {
    let mut fleet = Fleet::start().workers(0).await;
    commit_example(&fleet);
    let file = brief_file(&fleet, BRIEF, &[]);
    let unserved = fleet.cli.json(&["rehearse", &file]).await;
    assert!(unserved["trial"].is_null() && unserved["findings"][0]["message"].as_str().unwrap().contains("worker"));

    fleet.worker("w1").join().await;
    let read = fleet.cli.json(&["rehearse", &file, "--static-only"]).await;
    assert_eq!((&read["findings"], &read["most_agent_runs"]), (&json!([]), &json!(8 * 14)));
    assert_eq!(fleet.cli.json(&["task", "list"]).await, json!([]));

    let shown = fleet.cli.ok(&["rehearse", &file]).await;
    for part in
        ["ready  Count", "confirm target_reached → publish pushed", "limit on rounds (8)", "note: the baseline is 1"]
    {
        assert!(shown.contains(part), "{shown}");
    }
    let trial = fleet.task("1").await;
    assert!(trial["attempts"].as_array().unwrap().iter().all(|it| it["agent"].is_null()), "{trial:#}");
    assert_eq!(fleet.cli.json(&["inbox"]).await, json!([]));
}

#[tokio::test]
async fn a_trial_shows_a_confirmation_that_passes_on_nothing_and_other_faults() {
    let fleet = Fleet::start().await;
    commit_example(&fleet);
    let output = fleet.cli.run(&["rehearse", &format!("{FOLDER}/flawed.md")]).await;
    assert_eq!(output.code, 8, "{output:?}");
    for part in [
        "problem: the confirmation passes on nothing",
        "meets the target of 99999 already",
        "warning: the frozen pattern step.sh matches no file",
        "check there passes with nothing done",
        "nothing caps what they spend",
    ] {
        assert!(output.stdout.contains(part) && !output.stdout.contains("pattern verify.sh"), "{}", output.stdout);
    }
    fleet.cli.ok(&["project", "set", "default", "--max-daily-tokens", "100M"]).await;
    let capped = fleet.cli.run(&["rehearse", &format!("{FOLDER}/flawed.md")]).await.stdout;
    assert!(capped.contains("passes on nothing") && !capped.contains("nothing caps"), "{capped}");
    let output =
        fleet.cli.run(&["rehearse", &brief_file(&fleet, &BRIEF.replace("sh steps.sh", "echo fast"), &[])]).await;
    assert!(output.code == 8 && output.stdout.contains(r#""fast", which is not a finite number"#), "{output:?}");
}
