//! Logs on stderr, and traces, metrics and logs over OTLP when the `OTEL_*` variables name an endpoint.

use std::{
    collections::HashMap,
    env,
    io::{self, IsTerminal},
    time::Duration,
};

use opentelemetry::{global, propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter};
use opentelemetry_sdk::{
    Resource, logs::SdkLoggerProvider, metrics::SdkMeterProvider, propagation::TraceContextPropagator,
    trace::SdkTracerProvider,
};
use tonic::{Request, Status, service::Interceptor};
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

/// The header, and the key, that carries a trace from one process to the next.
pub const TRACEPARENT: &str = "traceparent";

/// How long a dead collector can hold up the end of a process.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Client,
    ControlPlane,
    Worker,
}

impl Program {
    fn service_name(self) -> &'static str {
        match self {
            Self::Client => "longshore-client",
            Self::ControlPlane => "longshore-control-plane",
            Self::Worker => "longshore-worker",
        }
    }
}

/// Owns the exporters. What they still hold is lost unless [`Telemetry::flush`] is called.
#[must_use]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
    logs: Option<SdkLoggerProvider>,
}

/// Call it once, inside the Tokio runtime and before any meter is made. `LONGSHORE_LOG` filters stderr.
pub fn init(program: Program) -> anyhow::Result<Telemetry> {
    crate::tls::install_provider();
    let resource = || match env::var_os("OTEL_SERVICE_NAME") {
        Some(_) => Resource::builder().build(),
        None => Resource::builder().with_service_name(program.service_name()).build(),
    };
    let mut telemetry = Telemetry { traces: None, metrics: None, logs: None };
    if exports("TRACES") {
        let provider = SdkTracerProvider::builder().with_batch_exporter(SpanExporter::builder().build()?);
        telemetry.traces = Some(provider.with_resource(resource()).build());
    }
    if exports("METRICS") && program != Program::Client {
        let provider = SdkMeterProvider::builder().with_periodic_exporter(MetricExporter::builder().build()?);
        let provider = provider.with_resource(resource()).build();
        global::set_meter_provider(provider.clone());
        telemetry.metrics = Some(provider);
    }
    if exports("LOGS") && program != Program::Client {
        let provider = SdkLoggerProvider::builder().with_batch_exporter(LogExporter::builder().build()?);
        telemetry.logs = Some(provider.with_resource(resource()).build());
    }

    // Only Longshore's own records are exported, so the exporters' transport cannot feed itself.
    let ours = Targets::new().with_target("longshore", Level::INFO);
    let shown = match env::var("LONGSHORE_LOG") {
        Ok(directives) => directives.parse().map_err(|error| anyhow::anyhow!("LONGSHORE_LOG is invalid: {error}"))?,
        Err(_) if program == Program::Client => Targets::new(),
        Err(_) => ours.clone().with_default(Level::WARN),
    };
    // Without this, every span of every library would be built, only for each layer to pass it over.
    let (spans, exported_logs) = (telemetry.traces.is_some(), telemetry.logs.is_some());
    let wanted = filter_fn({
        let (ours, shown) = (ours.clone(), shown.clone());
        move |record| {
            let in_targets = |targets: &Targets| targets.would_enable(record.target(), record.level());
            ((spans || (exported_logs && record.is_event())) && in_targets(&ours))
                || (record.is_event() && in_targets(&shown))
        }
    });
    let events = filter_fn(move |record| record.is_event() && shown.would_enable(record.target(), record.level()));
    let stderr = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(colour()).with_target(false);
    let traces = telemetry.traces.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("longshore"));
        layer.with_location(false).with_threads(false).with_filter(ours.clone())
    });
    let logs = telemetry.logs.as_ref().map(|provider| OpenTelemetryTracingBridge::new(provider).with_filter(ours));
    tracing_subscriber::registry().with(stderr.with_filter(events)).with(traces).with(logs).with(wanted).try_init()?;
    Ok(telemetry)
}

impl Telemetry {
    /// Exports what is left, within a second.
    pub async fn flush(self) {
        if self.traces.is_none() && self.metrics.is_none() && self.logs.is_none() {
            return;
        }
        // Shutting a provider down blocks, and a thread of its own can be abandoned at exit.
        let (done, flushed) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let _ = self.traces.map(|provider| provider.shutdown());
            let _ = self.metrics.map(|provider| provider.shutdown());
            let _ = self.logs.map(|provider| provider.shutdown());
            let _ = done.send(());
        });
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await;
    }
}

fn colour() -> bool {
    io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn exports(signal: &str) -> bool {
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found.eq_ignore_ascii_case(value));
    let set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let wanted = set("OTEL_EXPORTER_OTLP_ENDPOINT") || set(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"));
    wanted && !is("OTEL_SDK_DISABLED", "true") && !is(&format!("OTEL_{signal}_EXPORTER"), "none")
}

/// The W3C context of `span`, or `None` while traces are not exported.
pub fn traceparent(span: &Span) -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

/// Makes `span`, which must not have been entered yet, a child of `traceparent`. An empty one does nothing.
pub fn continue_trace(span: &Span, traceparent: &str) {
    if !span.is_disabled() && !traceparent.is_empty() {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
}

/// Sends the current span's context with each call.
#[derive(Clone, Copy)]
pub struct Propagate;

impl Interceptor for Propagate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = traceparent(&Span::current()).and_then(|value| value.parse().ok()) {
            request.metadata_mut().insert(TRACEPARENT, value);
        }
        Ok(request)
    }
}
