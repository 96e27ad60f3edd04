//! An OTLP receiver on loopback, for gRPC and for HTTP with protobuf.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    routing::post,
};
use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::ExportLogsServiceRequest,
        metrics::v1::ExportMetricsServiceRequest,
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    common::v1::any_value::Value,
};
use prost::Message;
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, transport::Server};

pub struct Collector {
    pub http_url: String,
    /// Takes traces only.
    pub grpc_url: String,
    received: Shared,
    _servers: AbortOnDropHandle<()>,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace_id: Vec<u8>,
    pub span_id: Vec<u8>,
    pub parent_id: Vec<u8>,
    pub ended: SystemTime,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Received>>);

#[derive(Default)]
struct Received {
    spans: Vec<Span>,
    metrics: Vec<String>,
    log_records: usize,
    bytes: Vec<u8>,
}

impl Collector {
    pub async fn start() -> Self {
        let received = Shared::default();
        let (http, grpc) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let [http_url, grpc_url] = [&http, &grpc].map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let http = axum::serve(http, Router::new().route("/v1/{signal}", post(receive)).with_state(received.clone()));
        let grpc = Server::builder()
            .serve_with_incoming(TraceServiceServer::new(received.clone()), TcpListenerStream::new(grpc));
        let servers = tokio::spawn(async { drop(tokio::join!(http.into_future(), grpc)) });
        Self { http_url, grpc_url, received, _servers: AbortOnDropHandle::new(servers) }
    }

    pub fn spans(&self) -> Vec<Span> {
        self.received.0.lock().unwrap().spans.clone()
    }

    pub fn metric_names(&self) -> Vec<String> {
        self.received.0.lock().unwrap().metrics.clone()
    }

    pub fn log_records(&self) -> usize {
        self.received.0.lock().unwrap().log_records
    }

    /// Whether `text` is anywhere in what came over HTTP.
    pub fn saw(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.received.0.lock().unwrap().bytes).contains(text)
    }
}

async fn receive(State(shared): State<Shared>, Path(signal): Path<String>, body: Bytes) {
    let mut received = shared.0.lock().unwrap();
    received.bytes.extend(&body);
    match signal.as_str() {
        "traces" => received.add_spans(ExportTraceServiceRequest::decode(body).unwrap()),
        "metrics" => {
            let scopes = ExportMetricsServiceRequest::decode(body)
                .unwrap()
                .resource_metrics
                .into_iter()
                .flat_map(|it| it.scope_metrics);
            received.metrics.extend(scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name));
        }
        _ => {
            let scopes =
                ExportLogsServiceRequest::decode(body).unwrap().resource_logs.into_iter().flat_map(|it| it.scope_logs);
            received.log_records += scopes.map(|scope| scope.log_records.len()).sum::<usize>();
        }
    }
}

#[tonic::async_trait]
impl TraceService for Shared {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().unwrap().add_spans(request.into_inner());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Received {
    fn add_spans(&mut self, request: ExportTraceServiceRequest) {
        for resource in request.resource_spans {
            let name =
                resource.resource.unwrap().attributes.into_iter().find(|attribute| attribute.key == "service.name");
            let Some(Value::StringValue(service)) = name.unwrap().value.unwrap().value else {
                panic!("no service name")
            };
            self.spans.extend(resource.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service.clone(),
                name: span.name,
                trace_id: span.trace_id,
                span_id: span.span_id,
                parent_id: span.parent_span_id,
                ended: SystemTime::UNIX_EPOCH + Duration::from_nanos(span.end_time_unix_nano),
            }));
        }
    }
}
