//! The stages that workflows and plans `use`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::{document::StageDocument, offer};
use crate::{refusal::Refusal, text};

#[derive(Deserialize)]
struct Presets {
    budgets: BTreeMap<String, u32>,
    presets: BTreeMap<String, Vec<StageDocument>>,
}

static PRESETS: LazyLock<Presets> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("presets.yaml")).expect("the tests parse presets.yaml"));

/// The limits of the budgets that presets spend.
pub(super) fn budgets() -> &'static BTreeMap<String, u32> {
    &PRESETS.budgets
}

/// Its own stage, and then those that it brings with it.
pub(super) fn named(name: &str) -> Result<&'static [StageDocument], Refusal> {
    PRESETS.presets.get(name).map(Vec::as_slice).ok_or_else(|| {
        Refusal::invalid(format!("there is no preset named {:?}", text::line(name, 120)))
            .hint(format!("the presets are {}", text::list(offer::PRESETS)))
    })
}
