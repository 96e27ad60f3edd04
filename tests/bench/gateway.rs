//! A model call from inside the sandbox, through the gateway, beside the same call made directly.

use std::time::Duration;

use longshore_harness::{Fleet, Site};
use tokio::process::Command;

use crate::figures::{Figures, percentile_ms};

const WARM_UP: usize = 50;
const CALLS: usize = 1_000;

pub async fn measure(figures: &mut Figures) {
    let (fleet, site) = (Fleet::start().durable().await, Site::start().await);
    fleet.cli.ok(&["agent", "set", "script", "--base-url", &site.url(), "--header", "X-Team=core"]).await;
    for (case, bytes, flags) in
        [("1 kB", 1_000, ""), ("200 kB", 200_000, ""), ("1 kB, new connection", 1_000, "-H connection:close")]
    {
        // The server sends the body back, and curl times each call itself.
        let script = format!(
            r#"head -c {bytes} /dev/zero > ~/body
            for call in $(seq {}); do echo "url = $LONGSHORE_MODEL_URL/v1/messages?echo"; echo 'output = /dev/null'; done |
                curl -sf -K - {flags} -H "x-api-key: $LONGSHORE_MODEL_TOKEN" -H expect: --data-binary @$HOME/body \
                    -w '%{{time_total}} %{{size_download}}\n' > times"#,
            WARM_UP + CALLS
        );
        let mut direct = Command::new("/bin/sh");
        direct.args(["-ec", &script]).env_clear().env("HOME", fleet.dir()).env("LONGSHORE_MODEL_URL", site.url());
        assert!(direct.current_dir(fleet.dir()).status().await.unwrap().success());
        let mut direct = times(&std::fs::read_to_string(fleet.dir().join("times")).unwrap(), bytes);
        let branch = fleet.delivered(&fleet.enqueue(&script).await).await;
        let mut ours = times(&fleet.remote.read(&branch, "times"), bytes);

        let mut added = |percent| percentile_ms(&mut ours, percent) - percentile_ms(&mut direct, percent);
        let (median, slowest) = (added(50), added(99));
        figures.at_most(&format!("added by the gateway, {case}, median"), median * 1e3, "µs", 2_000.0);
        figures.show("  at the 99th percentile", slowest * 1e3, "µs");
        figures.show("  the direct call, median", percentile_ms(&mut direct, 50) * 1e3, "µs");
    }
}

fn times(lines: &str, bytes: usize) -> Vec<Duration> {
    let whole = lines.lines().filter_map(|line| line.strip_suffix(&format!(" {bytes}")));
    let times: Vec<_> = whole.skip(WARM_UP).map(|seconds| Duration::from_secs_f64(seconds.parse().unwrap())).collect();
    assert_eq!(times.len(), CALLS, "some calls failed");
    times
}
