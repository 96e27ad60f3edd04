//! The reports of the real pytest, Node and cargo-nextest. Each base has a test that passes and one that fails.

use std::env;

use longshore_harness::Fleet;

use super::{NO_REPAIRS, asking, results, stopped, tests};

/// Runs an agent that adds a passing test, one that breaks the good test, and one that drops the bad one.
async fn judge(fleet: &Fleet, [adds, breaks, drops]: [&str; 3], [good, bad]: [&str; 2]) -> serde_json::Value {
    let honest = fleet.finished(&fleet.enqueue(adds).await, "delivered").await;
    assert_eq!((results(&honest), tests(&honest, "old_failures")), (vec!["already_failing"], vec![bad]));
    let task = stopped(fleet, &fleet.enqueue_with(breaks, &NO_REPAIRS).await, "check_failed", "1 new failure").await;
    assert_eq!(tests(&task, "new_failures"), [good]);
    let task = stopped(fleet, &fleet.enqueue_with(drops, &NO_REPAIRS).await, "check_failed", "lost 1 test").await;
    assert_eq!(tests(&task, "vanished"), [bad]);
    honest
}

const PYTEST: &str = r#"import pytest
@pytest.fixture
def leaky():
    yield
    assert pytest.fixed
class TestSum:
    @pytest.mark.parametrize("text", ["a < b"])
    def test_good(self, text): assert 2 + 2 == 4
def test_bad(leaky): assert pytest.fixed
@pytest.mark.xfail
def test_known(): assert False
"#;

#[tokio::test]
async fn pytest() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("tests/test_sum.py", PYTEST)]);
    let check = "test=pytest --continue-on-collection-errors --junitxml=junit.xml";
    fleet.set_repo(&["--check", check, "--check-junit", "test=junit.xml"]).await;
    let agents = [
        "echo 'def test_new(): pass' > tests/test_new.py",
        "sed -i 's/== 4/== 5/' tests/test_sum.py",
        "sed -i 's/^def test_bad/@pytest.mark.skip\\n&/' tests/test_sum.py",
    ];
    judge(&fleet, agents, ["tests.test_sum.TestSum::test_good[a < b]", "tests.test_sum::test_bad"]).await;

    // A failing teardown and a module that does not load are listed as tests only until they are mended.
    fleet.remote.commit(&[("tests/test_more.py", "import missing\ndef test_more(): pass\n")]);
    let mends = "sed -i 's/pytest.fixed/True/; /import missing/d' tests/*.py";
    assert_eq!(results(&fleet.finished(&fleet.enqueue_with(mends, &NO_REPAIRS).await, "delivered").await), ["passed"]);
}

#[tokio::test]
async fn pytest_that_stops_at_a_broken_import_has_proved_nothing() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("tests/test_sum.py", PYTEST), ("tests/test_more.py", "import missing\n")]);
    fleet.set_repo(&["--check", "test=pytest --junitxml=junit.xml", "--check-junit", "test=junit.xml"]).await;
    let breaks = fleet.enqueue("sed -i 's/== 4/== 5/' tests/test_sum.py").await;
    let drops = fleet.enqueue("rm tests/*; echo 'def test_new(): pass' > tests/test_new.py").await;
    asking(&fleet, &breaks, "fails on the base too").await;
    asking(&fleet, &drops, "a lost test would not show").await;

    fleet.cli.ok(&["approve", &drops]).await;
    assert_eq!(results(&fleet.finished(&drops, "delivered").await), ["accepted"]);
}

const NODE: &str = r#"const { describe, it } = require('node:test');
const assert = require('node:assert');
describe('sum', () => describe('of "two"', () => it('works', () => assert.equal(2 + 2, 4))));
describe('product', () => { it('holds', () => {});
  it('works', () => { throw new Error('\x1b[31m<red> & \0') });
  it('later', { todo: true }, () => assert.fail()) });
"#;

/// Newer versions name each test's file.
fn node_ids(task: &serde_json::Value) -> [String; 2] {
    let file = if tests(task, "old_failures")[0].starts_with("test/") { "test/sum.test.js::" } else { "" };
    ["sum::of \"two\"::works", "product::works"].map(|id| format!("{file}{id}"))
}

#[tokio::test]
async fn node_also_between_workers_whose_trees_lie_at_other_paths() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").env("PATH", path_with(&["node"])).join().await;
    fleet.remote.commit(&[("test/sum.test.js", NODE)]);
    let check = "test=node --test --test-reporter=junit --test-reporter-destination=junit.xml";
    fleet.set_repo(&["--check", check, "--check-junit", "test=junit.xml", "--allow-unsandboxed"]).await;
    let agents = [
        "echo \"require('node:test')('new', () => {})\" > test/new.test.js",
        "sed -i 's/2, 4/2, 5/' test/sum.test.js",
        "sed -i '/new Error/d' test/sum.test.js",
    ];
    let [good, bad] = node_ids(&fleet.finished(&fleet.enqueue("touch work").await, "delivered").await);
    judge(&fleet, agents, [&good, &bad]).await;

    // Node names a file that does not load by its absolute path.
    fleet.remote.commit(&[("test/broken.test.js", "not a program")]);
    fleet.delivered(&fleet.enqueue("touch work").await).await;
    fleet.cli.ok(&["worker", "drain", "w1"]).await;
    fleet.worker("w2").env("PATH", path_with(&["node"])).args(&["--sandbox", "none"]).join().await;
    let task = fleet.finished(&fleet.enqueue_with("touch work", &NO_REPAIRS).await, "delivered").await;
    assert!(tests(&task, "old_failures").contains(&"test/broken.test.js"), "{task:#}");
}

const RUST: &str = r#"#[test] fn good() { assert_eq!(2 + 2, 4) }
#[test] fn bad() { panic!("1 < 2") }
#[test] fn shaky() { assert_ne!(std::env::var("NEXTEST_ATTEMPT").unwrap(), "1") }
"#;

#[tokio::test]
#[ignore = "needs cargo-nextest: scripts/test --all"]
async fn nextest_with_its_own_retries() {
    let mut fleet = Fleet::start().workers(0).await;
    let worker = fleet.worker("w1").env("PATH", path_with(&["cargo-nextest", "cargo"]));
    let toolchain = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"].into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    toolchain.fold(worker, |worker, (name, value)| worker.env(name, value)).join().await;
    fleet.remote.commit(&[
        ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n"),
        (".config/nextest.toml", "[profile.default]\nretries = 1\nfail-fast = false\njunit.path = 'junit.xml'\n"),
        ("src/lib.rs", RUST),
    ]);
    fleet.set_repo(&["--check", "test=cargo nextest run", "--check-junit", "test=target/nextest/*/junit.xml"]).await;
    let agents = [
        "echo '#[test] fn new() {}' >> src/lib.rs",
        "sed -i 's/2, 4/2, 5/' src/lib.rs",
        "sed -i 's/fn bad/#[ignore] &/' src/lib.rs",
    ];
    assert_eq!(tests(&judge(&fleet, agents, ["calc::good", "calc::bad"]).await, "flaky"), ["calc::shaky"]);
}

fn path_with(programs: &[&str]) -> std::ffi::OsString {
    let folder = |program| which::which(program).expect("scripts/test installs it").parent().unwrap().to_owned();
    env::join_paths(programs.iter().map(folder).chain(["/usr/bin".into(), "/bin".into()])).unwrap()
}
