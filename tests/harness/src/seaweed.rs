//! A real S3-compatible store of a test's own: SeaweedFS, on loopback, with dummy keys and no telemetry.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Command,
};

use futures::TryStreamExt;
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
};
use serde_json::json;
use tempfile::TempDir;

use crate::{Process, eventually};

/// Each has a port, and the next for its gRPC.
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

/// It has the buckets `bytes` and `other`.
pub struct Seaweed {
    process: Process,
    dir: TempDir,
    /// Keeps other tests off the ports after its own, also while the store is down.
    claim: TcpListener,
}

impl Seaweed {
    pub const KEY: &str = "dummy-key";
    pub const SECRET: &str = "dummy-secret";

    pub async fn start() -> Self {
        longshore_runtime::tls::install_provider();
        let dir = TempDir::with_prefix("longshore-s3-").unwrap();
        let credentials = json!([{"accessKey": Self::KEY, "secretKey": Self::SECRET}]);
        let identities = json!({"identities": [{"name": "test", "credentials": credentials, "actions": ["Admin"]}]});
        fs::write(dir.path().join("s3.json"), identities.to_string()).unwrap();
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let block = |first: u16| bind(first).filter(|_| (1..=8).all(|step| bind(first + step).is_some()));
        let claim = (22_000..32_000).step_by(10).find_map(block).unwrap();
        let mut seaweed = Self { process: spawn(&dir, &claim), dir, claim };
        seaweed.ready().await;
        seaweed
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", port(&self.claim, 3))
    }

    pub fn crash(&mut self) {
        self.process.kill();
    }

    pub async fn restart(&mut self) {
        self.process = spawn(&self.dir, &self.claim);
        self.ready().await;
    }

    /// The keys of a bucket's objects, in order.
    pub async fn keys(&self, bucket: &str) -> Vec<String> {
        self.client(bucket).list(None).map_ok(|object| object.location.to_string()).try_collect().await.unwrap()
    }

    pub async fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.client(bucket).get(&key.into()).await.unwrap().bytes().await.unwrap().into()
    }

    pub async fn put(&self, bucket: &str, key: &str, bytes: Vec<u8>) {
        self.client(bucket).put(&key.into(), bytes.into()).await.unwrap();
    }

    pub async fn delete(&self, bucket: &str, key: &str) {
        self.client(bucket).delete(&key.into()).await.unwrap();
    }

    fn client(&self, bucket: &str) -> AmazonS3 {
        let builder =
            AmazonS3Builder::new().with_endpoint(self.endpoint()).with_allow_http(true).with_bucket_name(bucket);
        let builder = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        builder.with_access_key_id(Self::KEY).with_secret_access_key(Self::SECRET).build().unwrap()
    }

    /// SeaweedFS makes a bucket at an admin's first write to it.
    async fn ready(&mut self) {
        for bucket in ["bytes", "other"] {
            eventually("SeaweedFS to take writes", async || {
                self.process.assert_running();
                self.client(bucket).put(&"ready".into(), "ready".into()).await.ok()
            })
            .await;
            self.delete(bucket, "ready").await;
        }
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.crash();
        // No flag moves these.
        for (index, part) in (0..).zip(PARTS) {
            let _ = fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", port(&self.claim, index) + 1));
        }
    }
}

fn port(claim: &TcpListener, part: u16) -> u16 {
    claim.local_addr().unwrap().port() + 1 + 2 * part
}

fn spawn(dir: &TempDir, claim: &TcpListener) -> Process {
    let programs =
        env::var_os("LONGSHORE_TEST_SEAWEEDFS").expect("SeaweedFS is not installed; scripts/test --all installs it");
    let mut command = Command::new(PathBuf::from(programs).join("weed"));
    command.env_clear().env("HOME", dir.path()).env("TMPDIR", dir.path()).current_dir(dir.path());
    command.args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.peers=none",
    ]);
    command.args(["-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json"]);
    command.args(["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=0"]);
    for (index, part) in (0..).zip(PARTS) {
        let port = port(claim, index);
        command.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", port + 1)]);
    }
    Process::spawn(&mut command, &dir.path().join("seaweed.log"))
}
