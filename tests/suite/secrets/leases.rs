//! What a worker is given under a lease, asked for over gRPC.

use std::fs;

use longshore_harness::{Fleet, SimulatedWorker};
use longshore_proto::v1::{
    GetLeaseFingerprintsRequest, GetLeaseSecretsRequest, Lease, LeaseSecrets, SecretPurpose,
    lease_service_client::LeaseServiceClient,
};
use tonic::{Code, Status};

use super::{CORE, TOKEN, set, uses};
use crate::remotes::write_program;

async fn ask(worker: &SimulatedWorker, lease: &Lease, purpose: SecretPurpose) -> Result<LeaseSecrets, Status> {
    let request = GetLeaseSecretsRequest { attempt_id: lease.attempt_id.clone(), purpose: purpose.into() };
    Ok(LeaseServiceClient::new(worker.connection.clone()).get_lease_secrets(request).await?.into_inner())
}

async fn leased(fleet: &Fleet) -> (SimulatedWorker, Lease) {
    let mut worker = SimulatedWorker::connect(&fleet.credentials("worker", "sim").await, 1, &[]).await;
    fleet.enqueue("true").await;
    let lease = worker.lease().await;
    (worker, lease)
}

#[tokio::test]
async fn a_lease_gets_what_it_names_from_its_own_project_while_it_lasts() {
    let fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["project", "add", "web"]).await;
    set(&fleet, &["npm"], "the deployment's").await;
    set(&fleet, &["npm", "--project", "default"], "\u{feff}two\r\nlines\r\n").await;
    set(&fleet, &["unnamed"], TOKEN).await;
    set(&fleet, &["foreign", "--project", "web"], "another project's").await;
    fleet.set_repo(&["--setup-secret", "NPM=npm"]).await;
    let (worker, lease) = leased(&fleet).await;
    fleet.set_repo(&["--setup-secret", "MORE=unnamed", "--git-secret", "unnamed"]).await;

    let setup = ask(&worker, &lease, SecretPurpose::Setup).await.unwrap().setup_env;
    assert_eq!(Vec::from_iter(setup), [("NPM".into(), "two\nlines".into())]);
    assert_eq!(ask(&worker, &lease, SecretPurpose::Git).await.unwrap(), LeaseSecrets::default());
    assert_eq!(uses(&fleet, "1").await, ["secret npm of project default for setup in attempt 1"]);
    let request = GetLeaseFingerprintsRequest { attempt_id: lease.attempt_id.clone() };
    let prints = LeaseServiceClient::new(worker.connection.clone()).get_lease_fingerprints(request).await.unwrap();
    let prints = format!("{:?}", prints.into_inner());
    assert!(lease.has_secrets && prints.contains("unnamed") && !prints.contains("foreign") && !prints.contains(CORE));

    let other = SimulatedWorker::connect(&fleet.credentials("worker", "other").await, 1, &[]).await;
    assert_eq!(ask(&other, &lease, SecretPurpose::Setup).await.unwrap_err().code(), Code::FailedPrecondition);
    let moved = "UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE name = 'foreign') WHERE name = 'npm'";
    fleet.postgres.client().await.batch_execute(moved).await.unwrap();
    assert!(ask(&worker, &lease, SecretPurpose::Setup).await.unwrap_err().message().contains("was altered"));
    fleet.cli.ok(&["task", "cancel", "1"]).await;
    assert_eq!(ask(&worker, &lease, SecretPurpose::Setup).await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn a_project_without_secrets_is_spared_the_question() {
    let fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["project", "add", "web"]).await;
    set(&fleet, &["foreign", "--project", "web"], TOKEN).await;
    assert!(!leased(&fleet).await.1.has_secrets);
}

#[tokio::test]
async fn references_are_resolved_at_each_use() {
    let outside = tempfile::tempdir().unwrap();
    let (file, vault) = (outside.path().join("file"), outside.path().join("vault"));
    let op = format!(
        r#"[ "$*" = 'read --no-newline op://Team vault/npm/token' ] && cat {} 2> /dev/null ||
        {{ echo '[ERROR] could not read secret' >&2; exit 1; }}"#,
        vault.display()
    );
    write_program(&outside.path().join("op"), &op);
    let path = format!("{}:/usr/bin:/bin", outside.path().display());
    let fleet = Fleet::start().workers(0).env("PATH", &path).env("REGISTRY_KEY", "from the variable").await;
    let in_file = format!("file:{}", file.display());
    for (name, reference) in [("a", "env:REGISTRY_KEY"), ("b", &in_file), ("c", "op://Team vault/npm/token")] {
        set(&fleet, &[name, "--ref", reference], "").await;
        fleet.set_repo(&["--setup-secret", &format!("{name}={name}")]).await;
    }
    let (worker, lease) = leased(&fleet).await;

    for round in ["first", "second"] {
        fs::write(&file, format!("\u{feff}{round} file\r\n")).unwrap();
        fs::write(&vault, format!("{round} item")).unwrap();
        let values = ask(&worker, &lease, SecretPurpose::Setup).await.unwrap().setup_env.into_values();
        assert_eq!(Vec::from_iter(values), ["from the variable", &format!("{round} file"), &format!("{round} item")]);
    }
    fs::remove_file(vault).unwrap();
    let refusal = ask(&worker, &lease, SecretPurpose::Setup).await.unwrap_err();
    assert!(refusal.code() == Code::NotFound && refusal.message().contains("could not read secret"), "{refusal}");
}
