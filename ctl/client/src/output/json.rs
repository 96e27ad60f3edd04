//! The one way from a protocol message to the JSON that scripts read.
//!
//! It differs from stock protobuf JSON: names stay in `snake_case`, every field is present, an enum value is a
//! lower-case word, 64-bit counts are numbers, and a duration reads as flags take it.

use std::{collections::BTreeMap, sync::LazyLock};

use longshore_proto::v1::{Json, Resource};
use longshore_runtime::problem::Problem;
use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, EnumDescriptor, Kind, MapKey, ReflectMessage, Value as Field};
use serde_json::{Map, Value};

use super::text;
use crate::Result;

static POOL: LazyLock<Option<DescriptorPool>> =
    LazyLock::new(|| DescriptorPool::decode(longshore_proto::DESCRIPTORS).ok());

pub fn render<M: Name>(typed: &M) -> Result<Value> {
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(&M::full_name()));
    let descriptor = descriptor.ok_or_else(|| unrenderable(format!("{} is not described", M::NAME)))?;
    message(&DynamicMessage::decode(descriptor, typed.encode_to_vec().as_slice()).map_err(unrenderable)?)
}

fn message(message: &DynamicMessage) -> Result<Value> {
    let descriptor = message.descriptor();
    match (descriptor.package_name(), descriptor.name()) {
        ("google.protobuf", "Timestamp") => {
            let time: prost_types::Timestamp = message.transcode_to().map_err(unrenderable)?;
            // A fixed number of digits lets scripts compare times as text.
            Ok(format!("{:.6}", jiff::Timestamp::new(time.seconds, time.nanos).map_err(unrenderable)?).into())
        }
        ("google.protobuf", "Duration") => Ok(text::duration(message.transcode_to().ok()).into()),
        (Json::PACKAGE, Json::NAME) => {
            serde_json::from_str(&message.transcode_to::<Json>().map_err(unrenderable)?.text).map_err(unrenderable)
        }
        (Resource::PACKAGE, Resource::NAME) => Ok(with_document_inline(fields(message)?).into()),
        _ => Ok(fields(message)?.into()),
    }
}

fn fields(message: &DynamicMessage) -> Result<Map<String, Value>> {
    let mut object = Map::new();
    for field in message.descriptor().fields() {
        let unset = field.supports_presence() && !message.has_field(&field);
        let rendered = if unset { Value::Null } else { value(&message.get_field(&field), &field.kind())? };
        object.insert(field.name().to_owned(), rendered);
    }
    Ok(object)
}

fn with_document_inline(resource: Map<String, Value>) -> Map<String, Value> {
    let spread = |(name, value): (String, Value)| match value {
        Value::Object(document) if name == "document" => document.into_iter().collect(),
        value => vec![(name, value)],
    };
    resource.into_iter().flat_map(spread).collect()
}

fn value(field: &Field, kind: &Kind) -> Result<Value> {
    Ok(match field {
        Field::Bool(truth) => (*truth).into(),
        Field::I32(number) => (*number).into(),
        Field::I64(number) => (*number).into(),
        Field::U32(number) => (*number).into(),
        Field::U64(number) => (*number).into(),
        Field::F32(number) => (*number).into(),
        Field::F64(number) => (*number).into(),
        Field::String(text) => text.as_str().into(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Field::EnumNumber(number) => kind.as_enum().map_or(Value::Null, |values| word(values, *number)),
        Field::Message(inner) => message(inner)?,
        Field::List(items) => items.iter().map(|item| value(item, kind)).collect::<Result<_>>()?,
        Field::Map(entries) => {
            let kind = kind.as_message().map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
            let sorted: BTreeMap<_, _> = entries.iter().map(|(key, entry)| (map_key(key), entry)).collect();
            sorted.into_iter().map(|(key, entry)| Ok((key, value(entry, &kind)?))).collect::<Result<_>>()?
        }
    })
}

fn map_key(key: &MapKey) -> String {
    match key {
        MapKey::String(text) => text.clone(),
        MapKey::Bool(truth) => truth.to_string(),
        MapKey::I32(number) => number.to_string(),
        MapKey::I64(number) => number.to_string(),
        MapKey::U32(number) => number.to_string(),
        MapKey::U64(number) => number.to_string(),
    }
}

/// Null for the unspecified value. One that only a newer server knows stays a number.
fn word(values: &EnumDescriptor, number: i32) -> Value {
    let unspecified = values.default_value();
    match values.get_value(number) {
        Some(value) if value == unspecified => Value::Null,
        Some(value) => {
            let prefix = unspecified.name().trim_end_matches("UNSPECIFIED");
            value.name().strip_prefix(prefix).unwrap_or(value.name()).to_lowercase().into()
        }
        None => number.into(),
    }
}

fn unrenderable(cause: impl std::fmt::Display) -> Problem {
    Problem::failed(format!("cannot show the server's answer as JSON: {cause}"))
}

#[cfg(test)]
mod tests {
    use longshore_proto::v1::{DeploymentStatus, Task, TaskState, Usage};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_follows_the_conventions() {
        let task = Task {
            number: 42,
            state: TaskState::NeedsInput.into(),
            created_at: Some(prost_types::Timestamp { seconds: 86_400, nanos: 5_000_000 }),
            base_branch: Some(String::new()),
            usage: Some(Usage { input_tokens: 1 << 40, ..Usage::default() }),
            ..Task::default()
        };
        let task = render(&task).unwrap();
        let expected = json!({
            "number": 42, "state": "needs_input", "outcome": null, "created_at": "1970-01-02T00:00:00.005000Z",
            "finished_at": null, "head": null, "base_branch": "", "title": "", "pushed": false, "tags": [],
            "pull_request": null,
            "usage": {
                "input_tokens": 1_099_511_627_776_u64, "output_tokens": 0, "cache_read_tokens": 0,
                "cache_write_tokens": 0, "cost_usd": null, "cost_estimated": false,
            },
        });
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(task.get(name), Some(value), "{name}");
        }
    }

    #[test]
    fn a_resource_shows_its_document_beside_its_name() {
        let document = Some(Json { text: r#"{"url": "u", "checks": {"z": {}, "a": {}}}"#.into() });
        let resource =
            Resource { kind: "repo".into(), name: "api".into(), revision: 2, document, ..Default::default() };
        assert_eq!(
            render(&resource).unwrap().to_string(),
            r#"{"kind":"repo","name":"api","revision":2,"url":"u","checks":{"z":{},"a":{}},"updated_by":null,"updated_at":null,"archived":false}"#
        );
    }

    #[test]
    fn a_map_is_an_object_in_key_order() {
        let tasks = [("running".to_owned(), 0), ("queued".to_owned(), 7)].into();
        let status = render(&DeploymentStatus { tasks, ..Default::default() }).unwrap();
        assert_eq!(status["tasks"].to_string(), r#"{"queued":7,"running":0}"#);
    }
}
