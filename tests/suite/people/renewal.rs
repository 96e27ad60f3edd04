//! Certificates that last seconds.

use std::{path::Path, sync::Arc};

use futures::future::join_all;
use longshore_harness::{Fleet, Process, eventually, within_patience};
use longshore_proto::v1::{RenewRequest, identity_service_client::IdentityServiceClient};
use longshore_runtime::{credentials::Credentials, enrolment::renewal_message, problem::Kind, tls};
use rcgen::{CertificateParams, KeyPair, SigningKey};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{audited, authority::Authority, context_file, stored};

/// The admin keeps its long certificate.
async fn fleet_with_life(life: &str) -> Fleet {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.set_server_args(&["--certificate-life", life]);
    fleet.restart_server().await;
    fleet
}

async fn expired(credentials: &Credentials) {
    eventually("a certificate's end", async || credentials.facts().unwrap().has_expired().then_some(())).await;
}

async fn renewed(file: &Path, old: &Credentials) -> Credentials {
    eventually("a renewal", async || Some(stored(file)).filter(|new| new.key != old.key)).await
}

async fn servers_certificate(fleet: &Fleet, authority: &str) -> Vec<u8> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.as_bytes()).unwrap()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions();
    let config = Arc::new(config.unwrap().with_root_certificates(roots).with_no_client_auth());
    let socket = tokio::net::TcpStream::connect(fleet.address).await.unwrap();
    let stream = tokio_rustls::TlsConnector::from(config).connect(fleet.address.ip().into(), socket).await.unwrap();
    stream.get_ref().1.peer_certificates().unwrap()[0].to_vec()
}

#[tokio::test]
async fn an_agent_and_its_follower_outlast_every_certificate_that_they_began_with() {
    let mut fleet = fleet_with_life("20s").await;
    fleet.worker("w1").join().await;
    let gate = fleet.gate("go");
    let task = fleet.enqueue(&format!("echo mark-$((1)); {}; echo mark-$((2)); touch new", gate.wait())).await;
    fleet.logged(&task, "mark-1").await;
    let ann = fleet.person("viewer", "ann").await;
    let mut follower = Process::spawn(&mut ann.command(&["task", "logs", &task, "-f"]), &fleet.dir().join("ann.log"));
    eventually("the follower", async || follower.output().contains("mark-1").then_some(())).await;

    let first = [fleet.worker_dir("w1").join("credentials.json"), context_file(&fleet, "ann")].map(|it| stored(&it));
    let servers = servers_certificate(&fleet, &first[0].authority).await;
    join_all(first.iter().map(expired)).await;
    assert_ne!(servers_certificate(&fleet, &first[0].authority).await, servers);
    gate.open();

    assert!(follower.wait().await.success(), "{}", follower.output());
    assert_eq!(["mark-1", "mark-2"].map(|mark| follower.output().matches(mark).count()), [1, 1]);
    let attempts = fleet.finished(&task, "delivered").await["attempts"].clone();
    assert_eq!(attempts.as_array().unwrap().iter().filter(|it| it["stage"] == attempts[0]["stage"]).count(), 1);
    assert!(!audited(&fleet.cli, "w1", "renew", "done").await.is_empty());
}

#[tokio::test]
async fn a_worker_renews_after_an_outage_that_outlasted_its_certificate_but_an_old_copy_does_not() {
    let mut fleet = fleet_with_life("5s").await;
    fleet.worker("w1").join().await;
    let (gate, file) = (fleet.gate("go"), fleet.worker_dir("w1").join("credentials.json"));
    let task = fleet.enqueue(&format!("echo mark-$((1)); {}; touch new", gate.wait())).await;
    fleet.logged(&task, "mark-1").await;
    fleet.server.kill();
    eventually("the certificate's end", async || stored(&file).facts().unwrap().has_expired().then_some(())).await;
    let copy = Credentials { path: None, ..stored(&file) };
    fleet.restart_server().await;
    let next = renewed(&file, &copy).await;
    gate.open();
    fleet.delivered(&task).await;
    assert_eq!(fleet.logs(&task).await.matches("mark-1").count(), 1);

    expired(&next).await;
    eventually("the copy's refusal", async || {
        copy.connect().await.err().filter(|it| it.message.contains("expired at"))
    })
    .await;
}

#[tokio::test]
async fn commands_that_renew_together_leave_one_good_certificate() {
    let mut fleet = fleet_with_life("60s").await;
    let (ann, file) = (fleet.person("member", "ann").await, context_file(&fleet, "ann"));
    let old = stored(&file);
    fleet.set_server_args(&[]);
    fleet.restart_server().await;
    eventually("the time to renew", async || old.facts().unwrap().is_due().then_some(())).await;
    join_all((0..8).map(|_| ann.ok(&["task", "list"]))).await;

    let new = stored(&file);
    assert!(new.key != old.key && !new.facts().unwrap().is_due());
    let shown = ann.json(&["whoami"]).await["certificate_expires_at"].clone();
    assert_eq!(shown, new.facts().unwrap().expiry().replace('Z', ".000000Z"));
    assert_eq!(stored(&file).key, new.key);
}

#[tokio::test]
async fn a_connection_ends_with_its_certificate_and_a_person_is_told_the_way_back() {
    let mut fleet = fleet_with_life("15s").await;
    let ann = fleet.person("member", "ann").await;
    let held = stored(&context_file(&fleet, "ann"));
    // The health service looks up no principal, so only the connection's end can end this stream.
    let watch = HealthClient::new(held.connect().await.unwrap()).watch(HealthCheckRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    within_patience("the stream's end", async { while let Ok(Some(_)) = watch.message().await {} }).await;
    expired(&held).await;

    let error = ann.refused(&["task", "list"], 5, "the certificate of ann expired at").await;
    assert!(error["hint"].as_str().unwrap().contains("longshore login TOKEN"), "{error}");
    assert_eq!(held.connect().await.err().unwrap().kind, Kind::NotAuthenticated);
    fleet.set_server_args(&[]);
    fleet.restart_server().await;
    ann.ok(&["login", &fleet.token("member", "ann").await]).await;
    ann.ok(&["task", "list"]).await;
}

#[tokio::test]
async fn renewal_takes_this_deployments_certificate_its_own_key_and_a_name_in_good_standing() {
    let fleet = Fleet::start().workers(0).await;
    let (ann, bob) = (fleet.credentials("member", "ann").await, fleet.credentials("member", "bob").await);
    let client = IdentityServiceClient::new(bob.connect().await.unwrap());
    let renew = async |certificate: &str, key: &str| {
        let request = CertificateParams::default().serialize_request(&KeyPair::generate().unwrap());
        let certificate_request = request.unwrap().pem().unwrap();
        let signature = KeyPair::from_pem(key).unwrap().sign(&renewal_message(&certificate_request)).unwrap().into();
        let request = RenewRequest { certificate: certificate.into(), certificate_request, signature };
        client.clone().renew(request).await.map(drop).map_err(|status| status.message().to_owned())
    };
    assert_eq!(renew(&ann.certificate, &ann.key).await, Ok(()));
    let foreign = Authority::new("Another").issue("ann", &[]);
    for (certificate, key) in [(&ann.certificate, &bob.key), (&foreign.certificate, &foreign.key)] {
        assert!(renew(certificate, key).await.unwrap_err().contains("not this deployment's, or the key not its own"));
    }
    fleet.cli.ok(&["user", "revoke", "ann"]).await;
    assert!(renew(&ann.certificate, &ann.key).await.unwrap_err().contains("was revoked"));
}
