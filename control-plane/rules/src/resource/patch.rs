//! Changing part of a document.

use serde_json::{Map, Value};

/// Applies a JSON merge patch. A map for `allow_hosts` adds the hosts that are true and removes those that are null.
pub fn apply(document: &mut Value, mut patch: Value) {
    if let Some(changes) = patch["allow_hosts"].as_object() {
        let present = document["allow_hosts"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut hosts = present.map(|host| (host, true)).collect();
        merge(&mut hosts, changes.clone().into());
        patch["allow_hosts"] = hosts.as_object().into_iter().flat_map(Map::keys).cloned().collect();
    }
    merge(document, patch);
}

/// The libraries for this move the last entry into the place of one that is removed, and checks and services have an order.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else { return *target = patch };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (name, change) in changes {
        match change {
            Value::Null => drop(fields.shift_remove(&name)),
            change => merge(fields.entry(name).or_insert(Value::Null), change),
        }
    }
    *target = fields.into();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_is_left_keeps_its_order() {
        let mut document = json!({"services": {"a": 1, "b": 2, "c": 3}, "allow_hosts": ["a", "b", "c"]});
        super::apply(&mut document, json!({"services": {"a": null}, "allow_hosts": {"a": null, "d": true, "b": true}}));
        assert_eq!(document.to_string(), r#"{"services":{"b":2,"c":3},"allow_hosts":["b","c","d"]}"#);
    }
}
