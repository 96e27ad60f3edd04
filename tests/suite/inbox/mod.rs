//! People in the loop: the inbox, claims on it, approvals, drafts, edits and `task finish`.

mod approvals;
mod claims;
mod drafts;
mod finishing;
mod listing;
mod showing;
mod waiting;

use longshore_harness::{Cli, Fleet, json::text};

/// A script that asks `question` at first, and then commits the prompt that has the answer as `told`.
pub fn asks(question: &str) -> String {
    format!(
        r#"if [ $LONGSHORE_ATTEMPT -gt 1 ]; then cp ~/prompt told; exit; fi
echo '{{"status": "blocked", "question": "{question}"}}' > $LONGSHORE_REPORT"#
    )
}

/// A task of `person`, once it has finished or needs input.
async fn settled_for(fleet: &Fleet, person: &Cli, script: &str, flags: &[&str]) -> String {
    let brief = format!("Run the script\n\n```sh\n{script}\n```");
    let number = person.json(&[&["enqueue", "--brief", &brief], flags].concat()).await["number"].to_string();
    fleet.settled(&number).await;
    number
}

async fn asking(fleet: &Fleet, question: &str) -> String {
    settled_for(fleet, &fleet.cli, &asks(question), &[]).await
}

/// Each item as its task's number and its kind, such as `1 question`.
async fn inbox(person: &Cli, flags: &[&str]) -> Vec<String> {
    let items = person.json(&[&["inbox"], flags].concat()).await;
    items.as_array().unwrap().iter().map(|item| format!("{} {}", item["task"], text(&item["kind"]))).collect()
}

/// Each of a task's events of these kinds, as its actor and its kind.
async fn story(fleet: &Fleet, task: &str, kinds: &[&str]) -> Vec<String> {
    let events = fleet.cli.json(&["task", "events", task]).await;
    let wanted = events.as_array().unwrap().iter().filter(|event| kinds.contains(&text(&event["kind"])));
    wanted.map(|event| format!("{} {}", text(&event["actor"]), text(&event["kind"]))).collect()
}
