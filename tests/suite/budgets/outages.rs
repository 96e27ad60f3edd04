//! Caps and counts while a worker cannot reach the server.

use std::fs;

use longshore_harness::{Fleet, Link, Proxy, eventually};
use longshore_proto::v1::Reading;
use longshore_runtime::tally;
use prost::Message;

use super::{Bank, assert_says, calls, tokens};
use crate::delivery::attempts;

/// A task that calls once and, when the gate `on` is open, until it has made `times` calls.
async fn begun(bank: &Bank, times: u64, cap: &str) -> String {
    let script = format!("{}; {}; {}", calls(1), bank.fleet.gate("on").wait(), calls(times));
    let number = bank.fleet.enqueue_with(&script, &["--max-tokens", cap]).await;
    bank.fleet.task_when(&number, |task| task["usage"]["output_tokens"] != 0).await;
    number
}

#[tokio::test]
async fn an_agent_works_on_its_allowance_through_an_outage_and_then_waits() {
    let mut bank = Bank::of(Fleet::start().await).await;
    let number = begun(&bank, 30, &tokens(40).to_string()).await;
    bank.fleet.server.kill();
    bank.fleet.gate("on").open();
    bank.has_replied(10).await;
    bank.fleet.restart_server().await;
    let task = bank.fleet.finished(&number, "delivered").await;
    assert_eq!((bank.replies(), attempts(&task).join(", ").as_str()), (30, "author: done, publish: pushed"));
    bank.assert_billed_in_full(&task);
}

#[tokio::test]
async fn a_cap_holds_while_a_lost_worker_and_its_successor_both_spend() {
    let mut bank = Bank::of(Fleet::start().workers(0).server_args(&["--lease-time", "8s"]).await).await;
    let proxy = Proxy::to(bank.fleet.address).await;
    bank.fleet.worker("w1").args(&["--server", &proxy.url()]).join().await;
    let number = begun(&bank, 1_000_000, &tokens(40).to_string()).await;
    proxy.set(Link::Reset);
    bank.fleet.gate("on").open();
    bank.has_replied(10).await;
    bank.fleet.worker("w2").join().await;

    let task = bank.fleet.finished(&number, "budget_exhausted").await;
    assert_says(&task["reason"], "the rest reserved for an attempt whose worker has not said what it used");
    assert!((39..=41).contains(&bank.replies()), "{} replies", bank.replies());
    proxy.set(Link::Up);
    eventually("the lost worker's usage", async || {
        (bank.today().await["tokens"] == tokens(bank.replies())).then_some(())
    })
    .await;
    bank.assert_billed_in_full(&bank.fleet.task(&number).await);
}

#[tokio::test]
async fn a_worker_that_is_killed_during_an_outage_tells_its_usage_when_it_is_back() {
    let mut bank = Bank::of(Fleet::start().await).await;
    let script = format!("{}; {}; {}", calls(1), bank.fleet.gate("on").wait(), calls(5));
    let number = bank.fleet.enqueue(&format!("{script}; [ $LONGSHORE_ATTEMPT = 2 ] || sleep 600")).await;
    let task = bank.fleet.task_when(&number, |task| task["usage"]["output_tokens"] != 0).await;
    bank.fleet.server.kill();
    bank.fleet.gate("on").open();
    let spool = bank.fleet.worker_dir("w1").join("spool").join(task["attempts"][0]["id"].as_str().unwrap());
    eventually("the usage to be spooled", async || {
        let reading = Reading::decode(&*fs::read(spool.join("reading")).ok()?).unwrap();
        (tally::total(reading.models.into_values()) == tokens(5)).then_some(())
    })
    .await;
    bank.fleet.workers[0].kill();

    bank.fleet.restart_server().await;
    bank.fleet.worker("w1").join().await;
    let task = bank.fleet.finished(&number, "delivered").await;
    crate::lab::assert_billed(&task["attempts"][0]["usage"], 5);
    bank.assert_billed_in_full(&task);
}
