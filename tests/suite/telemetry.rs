//! What the three programs export over OTLP.

use longshore_harness::{Collector, Fleet, Span};

/// Delivers one task, and stops the daemons, which export what they still hold.
async fn deliver_one(endpoint: &str, protocol: &str) {
    let fleet =
        Fleet::start().env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
    let mut fleet = fleet.await;
    fleet.set_repo(&["--check", "ok=echo private-output"]).await;
    fleet.delivered(&fleet.enqueue_with("echo private-code > a.txt", &["--title", "private-title"]).await).await;
    assert!(fleet.workers[0].terminate().await.success() && fleet.server.terminate().await.success());
}

/// The services of the spans from the push up to the root of its trace, and the names of them.
fn path_from_the_push(spans: &[Span]) -> (Vec<&str>, Vec<&str>) {
    let parent = |span: &&Span| spans.iter().find(|it| it.span_id == span.parent_id && it.trace_id == span.trace_id);
    let path: Vec<_> = std::iter::successors(spans.iter().find(|span| span.name == "git.push"), parent).collect();
    assert_eq!(path.last().map(|root| root.parent_id.len()), Some(0), "the trace is broken: {path:?}");
    let mut services: Vec<_> = path.iter().map(|span| span.service.as_str()).collect();
    services.dedup();
    (services, path.iter().map(|span| span.name.as_str()).collect())
}

#[tokio::test]
async fn one_trace_runs_from_enqueue_to_the_push_over_either_protocol() {
    for protocol in ["http/protobuf", "grpc"] {
        let collector = Collector::start().await;
        deliver_one(if protocol == "grpc" { &collector.grpc_url } else { &collector.http_url }, protocol).await;
        let spans = collector.spans();
        let (services, names) = path_from_the_push(&spans);
        assert_eq!(services, ["longshore-worker", "longshore-control-plane", "longshore-client"]);
        assert!(names.contains(&"longshore.v1.TaskService/Enqueue"), "{names:?}");
    }
}

#[tokio::test]
async fn metrics_and_logs_are_exported_without_briefs_code_or_output() {
    let collector = Collector::start().await;
    deliver_one(&collector.http_url, "http/protobuf").await;
    assert!(collector.metric_names().contains(&"longshore.tasks.finished".to_owned()));
    assert!(collector.log_records() > 0 && collector.saw("delivered"));
    assert!(!collector.saw("private-"));
}
