//! TLS between the control plane and Postgres.

use std::{fs, net::SocketAddr};

use longshore_harness::{Cli, Postgres, Process, eventually, own_address};
use tempfile::TempDir;

use super::authority::{Authority, Issued};

/// Over TCP it takes only TLS, and only with a client certificate if `method` is `cert`.
async fn serve(postgres: &mut Postgres, address: SocketAddr, own: &Issued, authority: &str, method: &str) {
    let rules = format!("local all all trust\nhostssl all all all {method}\n");
    let files =
        [("server.crt", &*own.certificate), ("server.key", &own.key), ("ca.crt", authority), ("pg_hba.conf", &rules)];
    postgres.listen(address, &files, &["ssl=on", "ssl_ca_file='ca.crt'"]).await;
}

#[tokio::test]
async fn each_sslmode_checks_what_libpq_would() {
    let (dir, mut postgres, address) = (TempDir::new().unwrap(), Postgres::start(false).await, own_address());
    let (cli, authority, ip) = (Cli::new(dir.path()), Authority::new("Right"), address.ip().to_string());
    fs::write(dir.path().join("right"), authority.pem()).unwrap();
    fs::write(dir.path().join("wrong"), Authority::new("Wrong").pem()).unwrap();
    let check = async |cli: &Cli, host: &str, parameters: &str, code, cause: &str| {
        let url = format!("postgres://postgres@{host}:{}/postgres?hostaddr={ip}&{parameters}", address.port());
        let output = cli.run(&["server", "migrate", "--database-url", &url]).await;
        assert!(output.code == code && output.stderr.contains(cause), "{url}: {output:?}");
    };
    postgres.listen(address, &[], &[]).await;
    check(&cli, "db.test", "sslmode=prefer", 0, "").await;
    check(&cli, "db.test", "sslmode=require", 4, "does not support TLS").await;

    serve(&mut postgres, address, &authority.issue("db", &["db.test"]), &authority.pem(), "trust").await;
    for (host, parameters, code, cause) in [
        ("db.test", "", 0, ""),
        ("db.test", "sslmode=disable", 4, "no encryption"),
        ("other.test", "sslmode=require", 0, ""),
        ("db.test", "sslmode=require&sslrootcert=wrong", 4, "UnknownIssuer"),
        ("other.test", "sslmode=verify-ca&sslrootcert=right", 0, ""),
        ("db.test", "sslmode=verify-ca&sslrootcert=wrong", 4, "UnknownIssuer"),
        ("db.test", "sslmode=verify-full&sslrootcert=right", 0, ""),
        ("other.test", "sslmode=verify-full&sslrootcert=right", 4, "not valid for name"),
        ("db", "sslmode=verify-full&sslrootcert=right", 4, "not valid for name"),
        ("db.test", "sslrootcert=system", 4, "UnknownIssuer"),
        ("db.test", "sslmode=verify-full", 2, "needs sslrootcert"),
        ("db.test", "sslmode=verify-full&sslrootcert=missing", 2, "cannot read missing"),
        ("db.test", "sslmode=verify", 2, "sslmode is \"verify\""),
    ] {
        check(&cli, host, parameters, code, cause).await;
    }
    let by_variables = cli.clone().env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", "right");
    check(&by_variables, "other.test", "", 4, "not valid for name").await;

    let itself = Authority::new("db.test");
    fs::write(dir.path().join("itself"), itself.pem()).unwrap();
    serve(&mut postgres, address, &itself.itself(), &authority.pem(), "trust").await;
    check(&cli, "db.test", "sslmode=verify-full&sslrootcert=itself", 0, "").await;
    check(&cli, "other.test", "sslmode=verify-full&sslrootcert=itself", 4, "not valid for name").await;
    check(&cli, "db.test", "sslmode=verify-full&sslrootcert=right", 4, "invalid peer certificate").await;
}

#[tokio::test]
async fn every_connection_of_a_server_and_a_backup_shows_the_client_certificate() {
    let (dir, mut postgres, address) = (TempDir::new().unwrap(), Postgres::start(false).await, own_address());
    let (cli, authority, ip) = (Cli::new(dir.path()), Authority::new("Right"), address.ip().to_string());
    serve(&mut postgres, address, &authority.issue("db", &[&ip]), &authority.pem(), "cert").await;
    let [certificate, key, root] = authority.issue("postgres", &[]).mount(&dir.path().join("my tls"), &authority.pem());
    let bare = format!("host={ip} port={} user=postgres sslmode=verify-full sslrootcert='{root}'", address.port());
    cli.refused(&["server", "migrate", "--database-url", &bare], 4, "requires a valid client certificate").await;

    let (url, listen) = (format!("{bare} sslcert='{certificate}' sslkey='{key}'"), own_address().to_string());
    let cli = cli.env("LONGSHORE_SERVER_DATABASE_URL", url).env("LONGSHORE_SERVER_DIR", dir.path().join("server"));
    let token = cli.ok(&["server", "init", "--host", &listen]).await;
    let mut server = Process::spawn(&mut cli.command(&["server", "run", "--listen", &listen]), &dir.path().join("log"));
    let db = postgres.client().await;
    let relays = "SELECT FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE ssl AND query = 'LISTEN longshore'";
    eventually("the relay", async || {
        server.assert_running();
        db.query(relays, &[]).await.unwrap().pop()
    })
    .await;
    cli.ok(&["login", token.trim()]).await;
    cli.ok(&["repo", "add", "app", "--url", "/nowhere"]).await;
    cli.ok(&["enqueue", "--brief", "Through the engine"]).await;
    assert_eq!(cli.json(&["server", "backup", "saved"]).await["tasks"], 1);
}
