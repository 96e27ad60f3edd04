//! One stream to the control plane, from its hello until it breaks. Nothing here waits on git or the disk.

use std::time::Duration;

use longshore_proto::v1::{
    Goodbye, Heartbeat, Hello, ServerMessage, WorkerMessage, lease_service_client::LeaseServiceClient,
    server_message::Body as Incoming, worker_message::Body as Outgoing,
};
use longshore_runtime::{
    credentials::Credentials,
    problem::{Kind, Problem},
};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Streaming;

use super::leases::Leases;

const HEARTBEATS_A_LEASE: u32 = 6;
const MAX_UNANSWERED: u32 = 2;
const MIN_HEARTBEAT_PERIOD: Duration = Duration::from_millis(10);
const WELCOME_TIMEOUT: Duration = Duration::from_secs(15);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A lease holds a prompt of over 1 MiB and a repo's settings, and one that is too large would come for ever.
const MAX_LEASE_BYTES: usize = 32 << 20;

pub struct Session {
    outgoing: mpsc::Sender<WorkerMessage>,
    incoming: Streaming<ServerMessage>,
    heartbeat_period: Duration,
}

impl Session {
    pub async fn open(credentials: &Credentials, hello: Hello) -> Result<Self, Problem> {
        let mut client =
            LeaseServiceClient::new(credentials.connect().await?).max_decoding_message_size(MAX_LEASE_BYTES);
        // Room for every result at once, so a full queue means a stream that nobody reads.
        let (outgoing, queued) = mpsc::channel(hello.held.len() + hello.slots as usize + 16);
        // The hello is queued before the call, or each side would wait for the other.
        send(&outgoing, Outgoing::Hello(hello))?;
        let welcomed = async {
            let mut incoming = client.session(ReceiverStream::new(queued)).await?.into_inner();
            let Some(ServerMessage { body: Some(Incoming::Welcome(welcome)) }) = incoming.message().await? else {
                return Err(broken("the server ended the session before its welcome"));
            };
            let lease_time = welcome.lease_time.and_then(|time| Duration::try_from(time).ok());
            let lease_time = lease_time.ok_or_else(|| broken("the server's welcome has no lease time"))?;
            let heartbeat_period = (lease_time / HEARTBEATS_A_LEASE).max(MIN_HEARTBEAT_PERIOD);
            Ok(Self { outgoing, incoming, heartbeat_period })
        };
        timeout(WELCOME_TIMEOUT, welcomed).await.unwrap_or_else(|_| Err(broken("the server did not answer the hello")))
    }

    /// Ends well only after `shutdown`, once every result is acknowledged.
    pub async fn run(mut self, leases: &mut Leases, shutdown: &CancellationToken) -> Result<(), Problem> {
        let mut heartbeats = interval_at(Instant::now() + self.heartbeat_period, self.heartbeat_period);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut unanswered = 0;
        let mut leaving = shutdown.is_cancelled();
        if leaving {
            send(&self.outgoing, Outgoing::Goodbye(Goodbye {}))?;
        }
        for result in leases.unacknowledged() {
            send(&self.outgoing, Outgoing::Result(result))?;
        }
        while !(leaving && leases.is_empty()) {
            tokio::select! {
                // The goodbye goes before the results that it causes, or their stages would come straight back.
                biased;
                () = shutdown.cancelled(), if !leaving => {
                    leaving = true;
                    send(&self.outgoing, Outgoing::Goodbye(Goodbye {}))?;
                }
                message = self.incoming.message() => {
                    match message?.ok_or_else(|| broken("the server ended the session"))?.body {
                        Some(Incoming::Lease(lease)) => leases.start(lease),
                        Some(Incoming::Stop(stop)) => leases.revoke(&stop),
                        Some(Incoming::ResultAck(ack)) => leases.forget(&ack.attempt_id),
                        Some(Incoming::HeartbeatAck(_)) => unanswered = 0,
                        // A newer server may say things that this worker does not know.
                        Some(_) | None => {}
                    }
                }
                _ = heartbeats.tick() => {
                    if unanswered >= MAX_UNANSWERED {
                        return Err(broken("the server does not answer heartbeats"));
                    }
                    unanswered += 1;
                    send(&self.outgoing, Outgoing::Heartbeat(Heartbeat { held: leases.held(), disk: None }))?;
                }
                Some(result) = leases.next_result() => send(&self.outgoing, Outgoing::Result(result))?,
            }
        }
        self.close().await;
        Ok(())
    }

    /// Lets the goodbye leave before the process does.
    async fn close(self) {
        let Self { outgoing, mut incoming, .. } = self;
        drop(outgoing);
        let _ = timeout(CLOSE_TIMEOUT, async { while let Ok(Some(_)) = incoming.message().await {} }).await;
    }
}

fn send(outgoing: &mpsc::Sender<WorkerMessage>, body: Outgoing) -> Result<(), Problem> {
    match outgoing.try_send(WorkerMessage { body: Some(body) }) {
        Err(mpsc::error::TrySendError::Full(_)) => Err(broken("the server does not read the session")),
        // Why a stream has closed is told by its other half.
        Ok(()) | Err(mpsc::error::TrySendError::Closed(_)) => Ok(()),
    }
}

fn broken(cause: &str) -> Problem {
    Problem::new(Kind::CannotConnect, cause)
}
