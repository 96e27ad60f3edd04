//! What stands between Longshore and emulate's Linear. It passes operations on, and fills in what emulate lacks:
//! Linear's filters of issues, relations, attachments, new states, guests, the trash, errors and limits.

use std::env;

use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::{complexity::complexity, key_of, send};
use crate::{
    forge::User,
    hosting::{Dialect, Exchange, Host, Reply, Request, violations},
    tracker::text,
};

/// An OAuth app's points for an hour, over the requests that a connection sends in one by default.
const POINTS_A_REQUEST: u64 = 2_000_000 / 2000;

#[derive(Default)]
pub struct Front {
    /// Every request is over the limit.
    pub throttled: bool,
    /// The status and the type of the error with which every request fails.
    pub failing: Option<(u16, &'static str)>,
    /// The keys of the issues that are deleted.
    pub trashed: Vec<String>,
    /// The inputs of the attachments, one for each URL of an issue.
    pub attachments: Vec<Value>,
    pub(super) emulate: String,
    /// By keys: the blocked and the blocker, and the parent and the child.
    pub(super) blocks: Vec<(String, String)>,
    pub(super) adoptions: Vec<(String, String)>,
    states: Vec<Value>,
}

impl Dialect for Front {
    const KIND: &'static str = "linear";

    fn answer(&mut self, _: &mut Host, request: &Request) -> Reply {
        let fault = |status, code: &str, message: &str| {
            Reply::json(status, &json!({"errors": [{"message": message, "extensions": {"code": code}}]}))
        };
        let Some(by) = User::ALL.into_iter().find(|it| request.header("authorization") == Some(&key_of(*it))) else {
            return fault(400, "AUTHENTICATION_ERROR", "Authentication required, not authenticated");
        };
        if self.throttled {
            return fault(400, "RATELIMITED", "Rate limit exceeded");
        }
        if let Some((status, kind)) = self.failing {
            return Reply::json(status, &json!({"errors": [{"message": "It failed", "extensions": {"type": kind}}]}));
        }
        match self.operate(by, &text(&request.body["query"]).replace(" trashed", ""), &request.body["variables"]) {
            Ok(data) if data.get("issue").is_some_and(Value::is_null) => {
                fault(200, "INPUT_ERROR", "Entity not found: Issue")
            }
            Ok(data) => Reply::json(200, &json!({"data": data})),
            Err(errors) => Reply::json(400, &json!({"errors": errors})),
        }
    }

    /// Queries that cost too much, and those against Linear's schema, where `LONGSHORE_TEST_LINEAR_SCHEMA` names its file.
    fn violations(exchanges: &[Exchange]) -> Vec<String> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tracker/linear/contract.cjs");
        let is_given = env::var_os("LONGSHORE_TEST_LINEAR_SCHEMA").is_some();
        let queries = exchanges.iter().filter_map(|exchange| exchange.request.body["query"].as_str());
        let costly = queries.filter(|query| complexity(query) > POINTS_A_REQUEST);
        let costly = costly.map(|query| format!("{} points for {query}", complexity(query)));
        costly.chain(if is_given { violations(script, exchanges.iter()) } else { vec![] }).collect()
    }
}

impl Front {
    /// Operations are told apart by name.
    fn operate(&mut self, by: User, query: &str, variables: &Value) -> Result<Value, Value> {
        let emulate = self.emulate.clone();
        let pass = |query: &str, variables: &Value| Handle::current().block_on(send(&emulate, by, query, variables));
        let brief = |key: &str| {
            let query = "query($id: String!) { issue(id: $id) { identifier archivedAt state { name type } } }";
            pass(query, &json!({"id": key})).unwrap()["issue"].take()
        };
        let whole = |nodes: Value| json!({"nodes": nodes, "pageInfo": {"hasNextPage": false, "endCursor": null}});
        let (id, input, done) = (&variables["id"], &variables["input"], json!({"done": {"success": true}}));
        let name = query.split([' ', '(']).nth(1).unwrap();
        Ok(match name {
            "Parent" | "Children" | "Blockers" if brief(&text(id)).is_null() => json!({"issue": null}),
            "Parent" => {
                let parent = self.adoptions.iter().find(|it| *id == it.1).map(|it| json!({"identifier": it.0}));
                json!({"issue": {"parent": parent}})
            }
            "Children" => {
                let children = self.adoptions.iter().filter(|it| *id == it.0).map(|it| brief(&it.1));
                json!({"issue": {"children": whole(children.collect())}})
            }
            "Blockers" => {
                let links = self.blocks.iter().filter(|it| *id == it.0);
                let links = links.map(|it| json!({"type": "blocks", "issue": brief(&it.1)}));
                json!({"issue": {"inverseRelations": whole(links.collect())}})
            }
            "Attach" => {
                self.attachments.retain(|it| (&it["issueId"], &it["url"]) != (&input["issueId"], &input["url"]));
                self.attachments.push(input.clone());
                done
            }
            "MakeState" => {
                self.states.push(json!({"id": input["name"], "name": input["name"], "type": input["type"]}));
                done
            }
            "Issues" => {
                let mut data = pass(query, &json!({"after": variables["after"]}))?;
                data["issues"]["nodes"].as_array_mut().unwrap().retain(|issue| {
                    let mut issue = issue.clone();
                    // A filter sees all labels, however few the query asks for.
                    if variables["filter"].to_string().contains("\"labels\"") && issue["labels"]["nodes"] != json!([]) {
                        let all = "query($id: String!) { issue(id: $id) { labels(first: 250) { nodes { name } } } }";
                        issue["labels"] = pass(all, &json!({"id": issue["id"]})).unwrap()["issue"]["labels"].take();
                    }
                    issue["team"] = json!({"key": text(&issue["identifier"]).split('-').next()});
                    passes(&issue, &variables["filter"])
                });
                data
            }
            _ => {
                let mut data = pass(query, variables)?;
                match (name, data.pointer_mut("/teams/nodes/0/states/nodes")) {
                    (_, Some(states)) => states.as_array_mut().unwrap().extend(self.states.clone()),
                    ("User", _) if *id == User::Outsider.login() => data["user"]["guest"] = true.into(),
                    ("Issue", _) if self.trashed.contains(&text(id)) => data["issue"]["trashed"] = true.into(),
                    ("Comment", _) => drop(pass(super::UPDATE, &json!({"id": input["issueId"], "input": {}}))?),
                    _ => {}
                }
                data
            }
        })
    }
}

fn passes(value: &Value, filter: &Value) -> bool {
    let lower = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
    filter.as_object().unwrap().iter().all(|(name, operand)| {
        let mut operands = operand.as_array().into_iter().flatten();
        match name.as_str() {
            "and" => operands.all(|filter| passes(value, filter)),
            "or" => operands.any(|filter| passes(value, filter)),
            "nin" => operands.all(|other| other != value),
            "some" => value["nodes"].as_array().unwrap().iter().any(|node| passes(node, operand)),
            "eq" => value == operand,
            "gte" => text(value) >= text(operand),
            "eqIgnoreCase" => lower(value) == lower(operand),
            "containsIgnoreCase" => lower(value).contains(&lower(operand)),
            field => passes(&value[field], operand),
        }
    })
}
