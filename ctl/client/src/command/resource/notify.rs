//! The flags of `project` that say where its notices go.

use clap::Args;
use heck::ToSnakeCase;
use serde_json::json;

use super::Document;
use crate::values::Pair;

#[derive(Args)]
pub struct Notify {
    /// Send notices to the Slack or webhook connection NAME; may be repeated. The events, with commas between them, are
    /// enqueued, started, needs_input, escalated, replied, pr_open, succeeded, failed, cancelled, finished and
    /// schedule_refused [default: all but the first two]
    #[arg(long, value_name = "NAME[=EVENTS]")]
    notify: Vec<String>,
    /// The id of the Slack channel that gets the notices to NAME; may be repeated
    #[arg(long, value_name = "NAME=ID")]
    notify_channel: Vec<Pair>,
    /// Keep notices under NAME for a program of yours, which takes them with `outbox claim`; may be repeated
    #[arg(long, value_name = "NAME[=EVENTS]")]
    notify_outside: Vec<String>,
}

impl Notify {
    pub fn put_in(self, document: &mut Document) {
        let inside = self.notify.iter().map(|flag| (flag, None));
        for (flag, outside) in inside.chain(self.notify_outside.iter().map(|flag| (flag, Some(true)))) {
            let (name, events) =
                flag.split_once('=').map_or((flag.as_str(), None), |(name, events)| (name, Some(events)));
            let (name, words) =
                (name.trim(), |events: &str| events.split(',').map(str::to_snake_case).collect::<Vec<_>>());
            if document.get("notify")[name].is_null() {
                document.put(&["notify", name], Some(json!({})));
            }
            document.put(&["notify", name, "events"], events.map(words));
            document.put(&["notify", name, "outside"], outside);
        }
        document.put_each("notify", Some("channel"), self.notify_channel);
    }
}
