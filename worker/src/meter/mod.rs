//! What an attempt's model calls have used, and whether it may make another.
//!
//! The gateway counts, the link reports to the server and brings back allowances, and the attempt ends its agent once
//! the meter says so. A call waits only where the allowance is used up, and a reply never does.

mod call;
mod dialect;
mod events;
mod observed;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use longshore_proto::v1::{Allowance, Lease, Reading, ReportUsageRequest, Tokens, Usage, lease::Step};
use longshore_runtime::tally;
use opentelemetry::Context;
use tokio::{sync::watch, time::timeout};

pub use self::{call::Call, dialect::Dialect};
use crate::fault::Fault;

/// How long calls that are under way may take to end, once the agent must stop. They are paid for either way.
const LAST_CALLS: Duration = Duration::from_secs(60);

/// One attempt's. Clones share it.
#[derive(Clone, Default)]
pub struct Meter(watch::Sender<State>);

#[derive(Default)]
struct State {
    asked_model: String,
    /// The parent of its calls' spans.
    trace: Context,
    models: BTreeMap<String, Tokens>,
    /// The agent's own account.
    told: Usage,
    has_called: bool,
    calls: u32,
    failed_calls: u32,
    compactions: u32,
    allowance: Allowance,
    /// Rises with each thing that the server should hear.
    news: u64,
    answered: u64,
    in_flight: u32,
    waiting: u32,
    stop: Option<Fault>,
}

impl Meter {
    pub fn of(lease: &Lease) -> Self {
        let Some(Step::Agent(step)) = &lease.step else { return Self::default() };
        let allowance = Allowance { tokens: step.capped.then_some(0), ..Allowance::default() };
        Self(watch::Sender::new(State { asked_model: step.model.clone(), allowance, ..State::default() }))
    }

    /// Its calls become children of the current span.
    pub fn trace_from_here(&self) {
        self.change(|state| state.trace = Context::current());
    }

    pub fn is_capped(&self) -> bool {
        self.0.borrow().is_capped()
    }

    /// Comes once there is allowance for a call. Without a server it waits, so it belongs within the attempt's limit.
    pub async fn room(&self) -> Result<(), Fault> {
        if self.0.borrow().has_room() {
            return Ok(());
        }
        let _waiting = Waiting::begin(self);
        loop {
            // An earlier refusal decides nothing, since the cap may have been raised, or a new day begun.
            let asked = self.change(State::have_news);
            self.until(|state| state.stop.is_some() || state.has_room() || state.answered >= asked).await;
            let verdict = self.change(|state| {
                state.stop = state.stop.take().or(state.allowance.refusal.clone().map(Fault::from));
                state.stop.clone().map(Err).or(state.has_room().then_some(Ok(())))
            });
            if let Some(verdict) = verdict {
                return verdict;
            }
        }
    }

    /// How many the gateway has passed on.
    pub fn calls(&self) -> u32 {
        self.0.borrow().calls
    }

    /// Whether it is the meter that keeps the agent from its work.
    pub fn holds_up(&self) -> bool {
        let state = self.0.borrow();
        state.waiting > 0 || state.stop.is_some()
    }

    /// Why the agent must stop, if it must.
    pub fn fault(&self) -> Option<Fault> {
        self.0.borrow().stop.clone()
    }

    /// Comes when it is time to end the agent.
    pub async fn stopped(&self) -> Fault {
        loop {
            if let Some(fault) = self.fault() {
                let _ = timeout(LAST_CALLS, self.until(|state| state.in_flight == 0)).await;
                return fault;
            }
            self.until(|state| state.stop.is_some()).await;
        }
    }

    /// Takes the agent's own account. True if that is new and all there is to go by, as no call passes the gateway.
    pub fn hear(&self, told: Option<Usage>) -> bool {
        let Some(told) = told.filter(|told| *told != self.0.borrow().told) else { return false };
        self.change(|state| {
            state.told = told;
            state.news += u64::from(!state.has_called);
            !state.has_called
        })
    }

    pub fn add_compactions(&self, more: u32) {
        self.change(|state| state.compactions += more);
    }

    /// `None` where the server has nothing to count or to free.
    pub fn last_reading(&self) -> Option<Reading> {
        Some(self.0.borrow()).filter(|state| state.news > 0 || state.calls > 0).map(|state| state.reading())
    }

    /// Comes once there is later news than `known`, with its number.
    pub async fn news_after(&self, known: u64) -> u64 {
        self.until(|state| state.news > known).await;
        self.0.borrow().news
    }

    /// Without the attempt's id and a sequence, and with the number of the news that it covers.
    pub fn report(&self) -> (ReportUsageRequest, u64) {
        let state = self.0.borrow();
        let report = ReportUsageRequest {
            reading: Some(state.reading()),
            held_tokens: state.allowance.tokens.unwrap_or_default(),
            held_cost_micros: state.allowance.cost_micros.unwrap_or_default(),
            ..ReportUsageRequest::default()
        };
        (report, state.news)
    }

    /// Takes the answer to the report of `news`.
    pub fn allow(&self, news: u64, allowance: Allowance) {
        self.change(|state| (state.answered, state.allowance) = (news, allowance));
    }

    fn change<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = T::default();
        self.0.send_modify(|state| outcome = change(state));
        outcome
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) {
        // It cannot fail, since `self` is a sender.
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}

impl State {
    fn have_news(&mut self) -> u64 {
        self.news += 1;
        self.news
    }

    fn is_capped(&self) -> bool {
        let Allowance { tokens, cost_micros, refusal, .. } = &self.allowance;
        tokens.is_some() || cost_micros.is_some() || refusal.is_some()
    }

    fn has_room(&self) -> bool {
        if !self.is_capped() {
            return self.stop.is_none();
        }
        let (models, Allowance { tokens, cost_micros, prices, refusal }) = (self.reading().models, &self.allowance);
        let affords = |most| tally::unpriced(&models, prices).is_none() && tally::cost(&models, prices) < most;
        self.stop.is_none()
            && refusal.is_none()
            && tokens.is_none_or(|most| tally::total(models.values().copied()) < most)
            && cost_micros.is_none_or(affords)
    }

    fn reading(&self) -> Reading {
        let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, .. } = self.told;
        let told = Tokens {
            input: input_tokens,
            output: output_tokens,
            cache_read: cache_read_tokens,
            cache_write: cache_write_tokens,
            long_cache_write: 0,
        };
        let mut models = self.models.clone();
        if !self.has_called && told != Tokens::default() {
            models.insert(self.asked_model.clone(), tally::sum([told]));
        }
        // An agent that was cut short has told the cost of its earlier turns only.
        let agent_cost_usd = cost_usd.filter(|_| tally::total([told]) >= tally::total(models.values().copied()));
        let Self { calls, failed_calls, compactions, .. } = *self;
        Reading { models, asked_model: self.asked_model.clone(), agent_cost_usd, calls, failed_calls, compactions }
    }
}

struct Waiting<'a>(&'a Meter);

impl<'a> Waiting<'a> {
    fn begin(meter: &'a Meter) -> Self {
        meter.change(|state| state.waiting += 1);
        Self(meter)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.waiting -= 1);
    }
}
