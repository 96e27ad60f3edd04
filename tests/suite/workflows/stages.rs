//! People's own workflows, at work.

use longshore_harness::{Fleet, Site};
use serde_json::json;

use super::{APPROVES, by_stage, cast, file, prompt, reason, reports};
use crate::delivery::attempts;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/spec-first.yaml");

#[tokio::test]
async fn the_example_has_its_spec_approved_and_then_builds_it() {
    let fleet = Fleet::start().await;
    fleet.cli.ok(&["apply", "-f", EXAMPLE]).await;
    let spec = r#"echo "Spec $LONGSHORE_ATTEMPT" > "$LONGSHORE_DOCUMENT"; touch scratch
        echo "{\"status\": \"done\", \"summary\": \"gist $LONGSHORE_ATTEMPT\"}" > "$LONGSHORE_REPORT""#;
    let build = r#"find "$LONGSHORE_INPUTS" -type f -exec cat {} + > built"#;
    let script = by_stage(&[("spec", spec), ("build", build), ("review", APPROVES)]);
    let number = fleet.enqueue_with(&script, &["--workflow", "spec-first"]).await;

    assert_eq!(fleet.settled(&number).await["stage"], "sign-off");
    fleet.cli.ok(&["reject", &number, "--reason", "Say more about errors"]).await;
    assert_eq!(fleet.settled(&number).await["stage"], "sign-off");
    assert!(prompt(&fleet, &number, 2).await.contains("Say more about errors"));
    assert_eq!(fleet.cli.ok(&["artifact", "get", &number, "document"]).await, "Spec 2\n");
    fleet.cli.ok(&["approve", &number]).await;

    let branch = fleet.delivered(&number).await;
    assert_eq!(fleet.remote.files(&branch), ["README.md", "built"]);
    assert_eq!(fleet.remote.read(&branch, "built"), "Spec 2");
    let told = prompt(&fleet, &number, 3).await;
    assert!(told.contains("gist 2") && told.contains("Build what the approved spec describes"), "{told}");
    assert!(!told.contains("gist 1") && !told.contains("Write a short spec"), "{told}");
}

#[tokio::test]
async fn each_stage_has_its_own_agent_and_prompt_and_hears_from_those_before() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    let finds = r#"echo '{"status": "done", "summary": "It is in the parser"}' > "$LONGSHORE_REPORT""#;
    cli.ok(&["agent", "add", "scout", "--kind", "command", "--command", finds]).await;
    cli.ok(&["prompt", "add", "terse", "--text", "Tersely: {{ brief }}"]).await;
    let workflow = "stages:
  - {name: find, use: report, agent: scout}
  - {name: tidy, use: author}
  - {name: fix, use: author, prompt: terse, instructions: 'Mind the {{ edges }}'}
  - {name: document, use: author}
  - {use: check}
  - {use: publish}";
    let idle = r#"echo "{\"status\": \"no_change\", \"summary\": \"$LONGSHORE_STAGE idled\"}" > "$LONGSHORE_REPORT""#;
    let script = by_stage(&[("fix", "echo yes > fixed"), ("*", idle)]);
    let brief = format!("---\noutputs: [fixed]\n---\nRun the script\n```sh\n{script}\n```");
    let workflow = file(&fleet, "My Flow.yaml", workflow);
    let number = cli.json(&["enqueue", "--brief", &brief, "--workflow-file", &workflow]).await["number"].to_string();

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["find: done", "tidy: no_change", "fix: done", "document: done", "publish: pushed"]);
    assert_eq!(cast(&task["attempts"]), "find:scout tidy:script fix:script document:script publish");
    assert_eq!(task["workflow"], "my-flow");
    let told = prompt(&fleet, &number, 3).await;
    for said in ["Tersely: Run the script", "Mind the {{ edges }}", "It is in the parser", "tidy idled"] {
        assert!(told.contains(said), "{said:?} is not in {told}");
    }
}

#[tokio::test]
async fn a_stage_waits_for_a_worker_that_has_its_agent() {
    let fleet = Fleet::start().await;
    let number = fleet.enqueue_with("touch work", &["--reviewer", "codex"]).await;
    let task = fleet.task_when(&number, |task| task["stage"] == "review").await;
    assert!(task["state"] == "queued" && reason(&task).contains("codex"), "{task:#}");
}

#[tokio::test]
async fn a_report_is_delivered_as_a_document_and_run_prints_it() {
    let fleet = Fleet::start().await;
    let sums_up = reports(&json!({"status": "done", "summary": "In short"}));
    let writes =
        format!("echo \"The cause is in line $((6 * 7))\" > \"$LONGSHORE_DOCUMENT\"; touch scratch\n{sums_up}");
    for (number, script, document) in [("1", &writes, "The cause is in line 42"), ("2", &sums_up, "In short")] {
        let brief = format!("Triage\n```sh\n{script}\n```");
        let printed = fleet.cli.ok(&["run", "--workflow", "report", "--brief", &brief]).await;
        assert!(printed.ends_with(&format!("── document\n{document}\n")), "{printed}");
        assert_eq!(fleet.cli.ok(&["artifact", "get", number, "document"]).await.trim_end(), document);
        let task = fleet.finished(number, "delivered").await;
        assert!(task["head"].is_null() && !reason(&task).contains("not reviewed"), "{task:#}");
    }
    fleet.finished(&fleet.enqueue_with("true", &["--workflow", "report", "--max-retries", "0"]).await, "failed").await;
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn a_report_that_its_reviewer_rejects_is_written_again() {
    let fleet = Fleet::start().await;
    let rejects = reports(&json!({"verdict": "reject", "findings": [{"title": "Too thin", "blocking": true}]}));
    let review = format!("if grep -rq 'Draft 2' \"$LONGSHORE_INPUTS\"; then\n{APPROVES}\nelse\n{rejects}\nfi");
    let script =
        by_stage(&[("report", "echo Draft $LONGSHORE_ATTEMPT > \"$LONGSHORE_DOCUMENT\""), ("review", &review)]);
    let workflow = file(&fleet, "w.yaml", "stages: [{use: report}, {use: review}]");
    let number = fleet.enqueue_with(&script, &["--workflow-file", &workflow]).await;
    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["report: done", "review: rejected", "report: done", "review: approved"]);
    assert_eq!(fleet.cli.ok(&["artifact", "get", &number, "document"]).await, "Draft 2\n");
}

#[tokio::test]
async fn a_stage_is_given_its_own_agents_secrets_and_no_others() {
    let fleet = Fleet::start().await;
    let (cli, site) = (&fleet.cli, Site::start().await);
    for (agent, command) in [("maker", "touch work"), ("critic", APPROVES)] {
        let value = format!("the dummy key of the {agent}");
        assert_eq!(cli.run_with_input(&["secret", "set", agent], value.as_bytes()).await.code, 0);
        let model = ["--base-url", &site.url(), "--key-secret", agent];
        cli.ok(&[&["agent", "add", agent, "--kind", "command", "--command", command], &model[..]].concat()).await;
    }
    cli.ok(&["queue", "pause"]).await;
    let number = fleet.enqueue_with("", &["--agent", "maker", "--reviewer", "critic"]).await;
    let switched = fleet.enqueue("true").await;
    cli.ok(&["task", "switch-agent", &switched, "--agent", "critic"]).await;
    cli.ok(&["--yes", "agent", "remove", "critic"]).await;
    let refusal = cli.run(&["--yes", "secret", "remove", "critic"]).await;
    assert!(refusal.code == 6 && refusal.stderr.contains("ls-1") && refusal.stderr.contains("ls-2"), "{refusal:?}");
    cli.ok(&["--yes", "task", "cancel", &switched]).await;
    cli.ok(&["queue", "resume"]).await;

    fleet.delivered(&number).await;
    let mut uses = crate::secrets::uses(&fleet, &number).await;
    uses.sort();
    assert_eq!(uses, ["secret critic for model in attempt 2", "secret maker for model in attempt 1"]);
}
