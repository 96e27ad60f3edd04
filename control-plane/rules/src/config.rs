//! The deployment's own settings. They are one resource, in which each key's value is text as people type it.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    refusal::Refusal,
    resource::{Document, Kind},
    settings::check_time_limit,
    text,
    workflow::builtin,
};

/// The name of the resource.
pub const DEPLOYMENT: &str = "deployment";

pub const DEFAULT_AGENT: &str = "claude";

const LONGEST_RETENTION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Every key's value, whether set or built in.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub agent: String,
    pub workflow: String,
    pub max_retries: u32,
    pub max_repairs: u32,
    pub max_time: Duration,
    pub max_idle: Duration,
    pub wrap_up: Duration,
    pub retention: Retention,
}

/// How long after a task has finished each is deleted. `None` is never.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub logs: Option<Duration>,
    pub artifacts: Option<Duration>,
    pub tasks: Option<Duration>,
}

/// The keys that are set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Overrides(pub BTreeMap<String, String>);

pub struct Key {
    pub name: &'static str,
    pub built_in: &'static str,
    pub description: &'static str,
    read: fn(&mut Config, &str) -> Result<(), Refusal>,
}

pub const KEYS: [Key; 10] = [
    Key {
        name: "agent",
        built_in: DEFAULT_AGENT,
        description: "The agent for tasks and repos that name none",
        read: |config, value| text::check_name("agent name", value).map(|()| config.agent = value.into()),
    },
    Key {
        name: "workflow",
        built_in: builtin::DEFAULT,
        description: "The workflow for tasks that name none",
        read: |config, value| builtin::offered(value).map(|_| config.workflow = value.into()),
    },
    Key {
        name: "max_retries",
        built_in: "2",
        description: "How often a failed agent is tried again",
        read: |config, value| count(value).map(|count| config.max_retries = count),
    },
    Key {
        name: "max_repairs",
        built_in: "3",
        description: "How often work goes back to its author",
        read: |config, value| count(value).map(|count| config.max_repairs = count),
    },
    Key {
        name: "max_time",
        built_in: "1h",
        description: "The longest that one attempt of an agent may take",
        read: |config, value| limit(value).map(|limit| config.max_time = limit),
    },
    Key {
        name: "max_idle",
        built_in: "10m",
        description: "The longest that an agent may show no progress",
        read: |config, value| limit(value).map(|limit| config.max_idle = limit),
    },
    Key {
        name: "wrap_up",
        built_in: "5m",
        description: "How long before its time limit an agent is warned, up to a fifth of that limit; 0s for never",
        read: |config, value| duration(value).map(|notice| config.wrap_up = notice),
    },
    Key {
        name: "retention.logs",
        built_in: "90d",
        description: "How long a finished task's logs and conversations are kept",
        read: |config, value| retention(value).map(|age| config.retention.logs = age),
    },
    Key {
        name: "retention.artifacts",
        built_in: "forever",
        description: "How long a finished task's artifacts are kept, apart from work that was never pushed",
        read: |config, value| retention(value).map(|age| config.retention.artifacts = age),
    },
    Key {
        name: "retention.tasks",
        built_in: "forever",
        description: "How long a finished task is kept, unless its work was never pushed",
        read: |config, value| retention(value).map(|age| config.retention.tasks = age),
    },
];

impl Key {
    /// In any letter case, and with dashes as in flags.
    pub fn named(name: &str) -> Result<&'static Self, Refusal> {
        let wanted = name.trim().to_lowercase().replace('-', "_");
        KEYS.iter().find(|key| key.name == wanted).ok_or_else(|| {
            Refusal::invalid(format!("{:?} is not a setting", text::line(name, 120)))
                .hint(format!("the settings are {}", text::list(KEYS.iter().map(|key| key.name))))
        })
    }
}

impl Overrides {
    /// Keys that only a newer version knows are passed over.
    pub fn resolve(&self) -> Result<Config, Refusal> {
        let mut config = Config::default();
        for key in &KEYS {
            let value = self.0.get(key.name).map_or(key.built_in, String::as_str);
            (key.read)(&mut config, value).map_err(|refusal| Refusal {
                hint: refusal.hint.clone(),
                ..Refusal::invalid(format!("{} cannot be {:?}: {refusal}", key.name, text::line(value, 120)))
            })?;
        }
        Ok(config)
    }
}

impl Document for Overrides {
    const KIND: Kind = Kind::Config;

    fn validate(&self) -> Result<(), Refusal> {
        match self.0.keys().find(|name| KEYS.iter().all(|key| key.name != *name)) {
            Some(name) => Err(Refusal::invalid(format!("{:?} is not a setting", text::line(name, 120)))),
            None => self.resolve().map(drop),
        }
    }
}

fn count(value: &str) -> Result<u32, Refusal> {
    value.parse().map_err(|_| Refusal::invalid("it takes a whole number from 0 to 4,294,967,295"))
}

fn duration(value: &str) -> Result<Duration, Refusal> {
    humantime::parse_duration(value)
        .map_err(|error| Refusal::invalid(error.to_string()).hint("write a duration such as 90s, 20m or 30d"))
}

fn limit(value: &str) -> Result<Duration, Refusal> {
    let limit = duration(value)?;
    check_time_limit("it", limit).map(|()| limit)
}

fn retention(value: &str) -> Result<Option<Duration>, Refusal> {
    const HINT: &str = "write a duration such as 30d, or forever";
    if value.eq_ignore_ascii_case("forever") {
        return Ok(None);
    }
    match duration(value).map_err(|refusal| refusal.hint(HINT))? {
        // Other tools read zero as "no limit", and here it would delete everything.
        age if age.is_zero() || age > LONGEST_RETENTION => {
            Err(Refusal::invalid("it must be more than zero and at most 100 years").hint(HINT))
        }
        age => Ok(Some(age)),
    }
}
