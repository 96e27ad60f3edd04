//! What models charge. A price that the deployment sets comes before a built-in one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cap, Caps};
use crate::{
    refusal::{At, Refusal},
    resource::AgentKind,
    settings::{Performer, Settings},
    task::{Fault, FaultKind},
    text,
};

const MAX_PRICES: usize = 1000;
const HIGHEST_RATE: f64 = 100_000.0;

/// Standard list prices of input, output, cache reads and cache writes. `docs/budgets.md` names their sources.
const BUILT_IN: [(&str, [f64; 4]); 36] = [
    ("claude-fable-5", [10.0, 50.0, 1.0, 12.5]),
    ("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5]),
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5-6", [4.0, 20.0, 0.2, 5.0]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    ("claude-sonnet-5-6", [2.0, 10.0, 0.1, 2.5]),
    ("gemini-2.5-flash", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-2.5-flash-lite", [0.1, 0.4, 0.01, 0.1]),
    ("gemini-2.5-pro", [1.25, 10.0, 0.125, 1.25]),
    ("gemini-3-flash-preview", [0.5, 3.0, 0.05, 0.5]),
    ("gemini-3.1-flash-lite", [0.25, 1.5, 0.025, 0.25]),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.1-pro-preview-customtools", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.5-flash-lite", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25]),
    ("gpt-5.6-sol", [4.0, 20.0, 0.4, 5.0]),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5]),
    ("gpt-6-astra", [10.0, 50.0, 1.0, 12.5]),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6-sol", [2.0, 10.0, 0.2, 2.5]),
    ("gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25]),
];

/// In US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with input and output")]
pub struct Price {
    /// Of fresh input.
    pub input: f64,
    /// Of output, reasoning included.
    pub output: f64,
    /// Default: as input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// Default: as input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

/// By a model's name, or by the start of some with a `*` after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Price {
    pub fn validate(&self) -> Result<(), Refusal> {
        let mut rates = [self.input, self.output].into_iter().chain(self.cache_read).chain(self.cache_write);
        rates.all(|rate| (0.0..=HIGHEST_RATE).contains(&rate)).then_some(()).ok_or_else(|| {
            Refusal::invalid("a price must be from 0 to 100,000").hint("give it in US dollars for a million tokens")
        })
    }
}

impl Prices {
    pub fn built_in() -> impl Iterator<Item = (&'static str, Price)> {
        BUILT_IN.into_iter().map(|(model, [input, output, read, write])| {
            (model, Price { input, output, cache_read: Some(read), cache_write: Some(write) })
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        if self.0.len() > MAX_PRICES {
            return Err(Refusal::invalid(format!("there may be at most {MAX_PRICES} prices")));
        }
        self.0.iter().try_for_each(|(model, price)| {
            text::check_value("model", model, 200).and_then(|()| price.validate()).at([model])?;
            if model.strip_suffix('*').unwrap_or(model).contains('*') {
                return Err(Refusal::invalid("a * can only end a model's name")).at([model]);
            }
            Ok(())
        })
    }

    /// The deployment's own for this model: by its name, or else by the longest start of that.
    pub fn set_for(&self, model: &str) -> Option<Price> {
        let names = [model.to_lowercase(), plain_name(model)];
        let fit = |key: String| match key.strip_suffix('*') {
            Some(start) => names.iter().any(|name| name.starts_with(start)).then_some(start.len()),
            None => names.iter().position(|name| *name == key).map(|position| usize::MAX - position),
        };
        let fitting = self.0.iter().filter_map(|(key, price)| Some((fit(key.to_lowercase())?, *price)));
        fitting.max_by_key(|(fit, _)| *fit).map(|(_, price)| price)
    }

    /// Of a `model` that answered. A company's gateway may answer with another name than the one that was `asked` for.
    pub fn of(&self, model: &str, asked: &str) -> Option<Price> {
        let plain = plain_name(model);
        let built_in = || Self::built_in().find_map(|(name, price)| (name == plain).then_some(price));
        self.set_for(model).or_else(built_in).or_else(|| self.set_for(asked))
    }

    /// Why an attempt under a cap on cost cannot go on with this model.
    pub fn lacking(model: &str) -> Fault {
        let model = text::line(model, 200);
        Fault::new(FaultKind::Unmetered, format!("the model {model:?} has no price, so a cap on cost cannot hold"))
            .hint(&how_to_set(&model))
    }
}

/// Refuses a task whose cost is capped, by its own caps or by the `daily` ones, and could not be worked out. Which
/// model answers is known for sure only from its reply, so an attempt tests that too. Each of `line_ups` is an agent
/// and its fallbacks.
pub fn check_costs_are_known(
    settings: &Settings,
    line_ups: &[Vec<Performer<'_>>],
    daily: Caps,
    prices: &Prices,
) -> Result<(), Refusal> {
    let cap = match (settings.caps.cost, daily.cost) {
        (Cap::Lifted, Cap::Lifted) => return Ok(()),
        (Cap::At(_), _) => "the task's cap on cost".to_owned(),
        (_, Cap::At(_)) => format!("the daily cap on cost of project {}", settings.repo.project()),
    };
    let is_asked_for = matches!(settings.chosen.limits.cost, Some(Cap::At(_)));
    for (place, &Performer { name, agent, model }) in line_ups.iter().flat_map(|all| all.iter().enumerate()) {
        let role = if place == 0 { "agent" } else { "the fallback" };
        let calls_a_model = agent.kind != AgentKind::Command || agent.base_url.is_some() || agent.key_secret.is_some();
        // Claude Code takes words such as `opus` for the latest of Anthropic's models.
        let is_anthropics = agent.kind == AgentKind::Claude && agent.base_url.is_none();
        let model = model.filter(|model| !is_anthropics || plain_name(model).contains(|c: char| c.is_ascii_digit()));
        let (cause, hint) = match model {
            _ if !calls_a_model && !is_asked_for => continue,
            _ if !calls_a_model => (
                format!("{role} {name} calls no model through Longshore"),
                "give it a --base-url or a --key-secret, or leave --max-cost out".to_owned(),
            ),
            Some(model) if prices.of(model, model).is_none() => {
                (format!("the model {model:?} of {role} {name} has no price"), how_to_set(model))
            }
            None if !is_anthropics && prices.is_empty() => (
                format!("{role} {name} names no model, so its price is not known"),
                format!(
                    "choose one of `longshore price list` with `longshore agent set {name} --model MODEL`, or {}",
                    how_to_set("MODEL")
                ),
            ),
            _ => continue,
        };
        return Err(Refusal::invalid(format!("{cap} cannot hold: {cause}")).hint(hint));
    }
    Ok(())
}

fn how_to_set(model: &str) -> String {
    let is_plain = !model.is_empty() && model.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
    format!("run `longshore price set {} --input USD --output USD`", if is_plain { model } else { "MODEL" })
}

/// Without a provider before it, or a date or a size of context after it.
fn plain_name(model: &str) -> String {
    let model = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let model = model.split('[').next().unwrap_or(&model);
    let undated = ["-00000000", "-0000-00-00"].into_iter().find_map(|shape| {
        let (name, date) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        (date.replace(|c: char| c.is_ascii_digit(), "0") == shape).then_some(name)
    });
    undated.unwrap_or(model).to_owned()
}
