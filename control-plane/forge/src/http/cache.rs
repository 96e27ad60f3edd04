//! Answers kept for conditional requests, within a bound.

use std::{
    collections::HashMap,
    mem,
    sync::{Mutex, PoisonError},
};

use url::Url;

use super::Answer;

const GENERATION_BYTES: usize = 32 << 20;
/// About what an entry's URL and headers take.
const OVERHEAD: usize = 2048;

/// When the young generation is full the old one goes, so what is asked for again and again stays.
#[derive(Default)]
pub struct Cache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<Url, Answer>,
    young_bytes: usize,
    old: HashMap<Url, Answer>,
}

impl Cache {
    pub fn get(&self, url: &Url) -> Option<Answer> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = kept.young.get(url) {
            return Some(answer.clone());
        }
        let answer = kept.old.remove(url)?;
        kept.insert(url.clone(), answer.clone());
        Some(answer)
    }

    pub fn put(&self, url: Url, answer: Answer) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(url, answer);
    }
}

impl Generations {
    fn insert(&mut self, url: Url, answer: Answer) {
        let size = |answer: &Answer| answer.body.len() + OVERHEAD;
        if self.young_bytes + size(&answer) > GENERATION_BYTES {
            self.old = mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += size(&answer);
        self.young_bytes -= self.young.insert(url, answer).as_ref().map_or(0, size);
    }
}
