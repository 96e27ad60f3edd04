//! The scorecard, for the RPC and for the metrics alike.
//!
//! Triggers note each task whose score may have changed. [`catch_up`] scores it afresh, and moves the sums by the
//! difference, in one transaction. [`read`] adds sums up, so its cost hardly grows with the number of tasks.

mod scoring;
mod view;

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use jiff::Timestamp;
use longshore_proto::v1::{self as wire, Split};
use longshore_rules::score::{SMALL_SAMPLE, TRAILING_WEEKS, Tally, week_of, weeks_to};
use longshore_runtime::word::Word;
pub use scoring::{catch_up, keep_up};

use crate::{
    error::Result,
    store::{
        self, Db, Store,
        score::{Packed, read::Window},
        wire_time,
    },
};

pub const USUAL_AGE: Duration = Duration::from_secs(30 * 86_400);

pub struct Question<'a> {
    pub by: Split,
    pub age: Duration,
    /// `None` is all.
    pub projects: Option<&'a [String]>,
    pub most_groups: usize,
}

/// A group's tallies: in the window, and in this week and the trailing ones.
#[derive(Default)]
struct Sums {
    window: Tally,
    weeks: [Tally; TRAILING_WEEKS + 1],
}

struct Reader<'a> {
    window: Window<'a>,
    edge: Vec<(Vec<String>, Packed)>,
    since: Timestamp,
    weeks: [Timestamp; TRAILING_WEEKS + 1],
}

/// It counts every task that had finished when it was called, unless it says that it is catching up.
pub async fn read(store: &Store, question: Question<'_>) -> Result<wire::Scorecard> {
    let catching_up = catch_up(store).await?;
    let mut client = store.get().await?;
    let db = store::snapshot(&mut client).await?;
    store::unhurried(&db).await?;
    let now = store::now(&db).await?;
    let since = now.checked_sub(question.age).unwrap_or(Timestamp::UNIX_EPOCH);
    let window = Window::open(&db, question.projects, since).await?;
    let reader = Reader { edge: window.edge(&db).await?, window, since, weeks: weeks_to(now) };

    let total = reader.scores(&db, "", &[""]).await?.pop();
    let (mut groups, mut groups_left_out) = (vec![], 0);
    if question.by != Split::Unspecified {
        let split = question.by.word();
        let all = reader.names(&db, &split).await?;
        let names: Vec<&str> = all.iter().take(question.most_groups).map(String::as_str).collect();
        (groups, groups_left_out) = (reader.scores(&db, &split, &names).await?, (all.len() - names.len()) as u64);
    }
    Ok(wire::Scorecard {
        by: question.by.into(),
        since: Some(wire_time(since)),
        until: Some(wire_time(now)),
        total,
        groups,
        groups_left_out,
        small_sample_below: SMALL_SAMPLE,
        catching_up,
    })
}

impl Reader<'_> {
    /// Those with the most tasks first. The order is never by merit.
    async fn names(&self, db: &impl Db, split: &str) -> Result<Vec<String>> {
        let mut sizes = self.window.sizes(db, split).await?;
        for (groups, _) in &self.edge {
            for name in names_in(groups, split) {
                *sizes.entry(name.to_owned()).or_default() += 1;
            }
        }
        let mut sizes: Vec<_> = sizes.into_iter().map(|(name, tasks)| (Reverse(tasks), name)).collect();
        sizes.sort_unstable();
        Ok(sizes.into_iter().map(|(_, name)| name).collect())
    }

    async fn scores(&self, db: &impl Db, split: &str, names: &[&str]) -> Result<Vec<wire::Score>> {
        let periods = self.window.sums(db, split, names, self.weeks[TRAILING_WEEKS]).await?;
        let mut all: HashMap<&str, Sums> = names.iter().map(|name| (*name, Sums::default())).collect();
        for sum in &periods {
            let Some(sums) = all.get_mut(sum.name.as_str()) else { continue };
            if sum.period >= self.since {
                sums.window.add(sum.tally.entries());
            }
            if let Some(week) = self.weeks.iter().position(|week| *week == week_of(sum.period)) {
                sums.weeks[week].add(sum.tally.entries());
            }
        }
        for (groups, tally) in &self.edge {
            for name in names_in(groups, split) {
                all.get_mut(name).into_iter().for_each(|sums| sums.window.add(tally.entries()));
            }
        }
        Ok(names.iter().map(|name| view::score(name, &all[name], &self.weeks)).collect())
    }
}

/// A task's groups in one split. In the total's, which is empty, it has one with an empty name.
fn names_in<'a>(groups: &'a [String], split: &'a str) -> impl Iterator<Item = &'a str> {
    let named = groups.iter().filter_map(move |group| group.strip_prefix(split)?.strip_prefix(':'));
    named.chain(split.is_empty().then_some(""))
}
