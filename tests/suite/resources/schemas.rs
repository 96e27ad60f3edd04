//! The published schemas, as a validator reads them.

use longshore_harness::Fleet;
use serde_json::Value;

use super::apply;

const PAGES: [&str; 2] = [include_str!("../../../docs/resources.md"), include_str!("../../../docs/workflows.md")];

#[tokio::test]
async fn the_schemas_take_the_docs_examples_and_exports_and_refuse_mistakes() {
    let mut schemas = boon::Schemas::new();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/resource.json");
    let schema = boon::Compiler::new().compile(path, &mut schemas).unwrap();
    let faults = |yaml: &str| -> Vec<String> {
        let documents: Vec<Value> = serde_saphyr::from_str_multiple(yaml).unwrap();
        assert!(!documents.is_empty());
        documents.iter().filter_map(|it| Some(format!("{:#}", schemas.validate(it, schema).err()?))).collect()
    };

    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    for secret in ["github", "npm", "model-key", "gateway-key"] {
        assert_eq!(cli.run_with_input(&["secret", "set", secret], b"a dummy value").await.code, 0);
    }
    cli.ok(&["prompt", "set", "author", "--text", "{{ brief }}"]).await;
    for example in
        PAGES.iter().flat_map(|page| page.split("```yaml\n").skip(1)).filter_map(|rest| rest.split("```").next())
    {
        assert_eq!(faults(example), [""; 0]);
        let applied = apply(cli, example, &[]).await;
        assert_eq!(applied.code, 0, "{applied:?}");
    }
    let exported = cli.ok(&["export"]).await;
    assert!(exported.contains("gateway-key") && !exported.contains("a dummy value"));
    assert_eq!(faults(&exported), [""; 0]);

    for mistake in [
        "{kind: rpeo, name: a}",
        "{kind: repo, name: a}",
        "{kind: repo, name: a, url: u, chekcs: {}}",
        "{kind: repo, name: a, url: u, services: {db: {ready: x}}}",
        "{kind: project, name: a, max_retries: many}",
        "{kind: project, name: a, retention: {logs: 1d}}",
        "{kind: workflow, name: a, stages: [{use: report, agnet: codex}]}",
        "{kind: workflow, name: a, stages: [{use: report, on: {done: {too: next}}}]}",
        "{kind: agent, name: a, type: codex, headers: {A: {secrte: b}}}",
    ] {
        assert_eq!((faults(mistake).len(), apply(cli, mistake, &[]).await.code), (1, 2), "{mistake}");
    }
}
