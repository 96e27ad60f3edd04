//! What an attempt's gateways tell its log: each line once, however often a program tries.

use std::{collections::HashSet, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

const MAX_NOTES: usize = 100;

#[derive(Clone)]
pub struct Notes {
    write: Arc<dyn Fn(String) -> BoxFuture<'static, ()> + Send + Sync>,
    written: Arc<Mutex<HashSet<String>>>,
}

impl Notes {
    pub fn new<F: Future<Output = ()> + Send + 'static>(write: impl Fn(String) -> F + Send + Sync + 'static) -> Self {
        Self { write: Arc::new(move |line| write(line).boxed()), written: Arc::default() }
    }

    pub(super) async fn once(&self, line: &str) {
        let number = {
            let mut written = self.written.lock();
            (written.len() <= MAX_NOTES && written.insert(line.to_owned())).then(|| written.len())
        };
        match number {
            None => {}
            Some(..=MAX_NOTES) => (self.write)(line.to_owned()).await,
            Some(_) => (self.write)("the gateway's further refusals are not shown".to_owned()).await,
        }
    }
}
