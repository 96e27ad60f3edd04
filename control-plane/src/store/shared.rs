//! Statements that callers share. Each worker of a large fleet asks the same few things every second, and a statement
//! costs Postgres far more than a row does.

use std::{sync::Arc, time::Duration};

use deadpool_postgres::Object;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::Store;
use crate::error::{Error, Result};

const MOST_ITEMS: usize = 256;
/// After a turn that had several callers and room for more, so that the next is fuller. None follows a lone caller.
const REST: Duration = Duration::from_millis(10);
/// A turn that waits longer, for a lock or on a dead connection, no longer holds up the next.
const PATIENCE: Duration = Duration::from_millis(100);

type Call<T, R> = (T, oneshot::Sender<Result<R>>);

pub struct Shared<T, R>(mpsc::Sender<Call<T, R>>);

impl<T: Clone + Send + 'static, R: Send + 'static> Shared<T, R> {
    /// `run` gives one answer for each item, in order. Its error goes to every caller, so a transient one gets a second try.
    pub fn new<F>(store: &Store, run: fn(Arc<Object>, Vec<T>) -> F) -> Self
    where
        F: Future<Output = Result<Vec<R>>> + Send + 'static,
    {
        let store = store.clone();
        Self::taking_turns(move |items: Vec<T>| {
            let store = store.clone();
            async move {
                let db = Arc::new(store.get().await?);
                match run(db.clone(), items.clone()).await {
                    Err(error) if error.is_transient() => {
                        // The pool may not know yet that it is dead, and would hand it out again.
                        drop(Arc::into_inner(db).map(Object::take));
                        run(Arc::new(store.get().await?), items).await
                    }
                    answers => answers,
                }
            }
        })
    }

    fn taking_turns<F>(run: impl Fn(Vec<T>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<R>>> + Send + 'static,
    {
        let (sender, mut calls) = mpsc::channel::<Call<T, R>>(MOST_ITEMS);
        // It ends with its handle.
        tokio::spawn(async move {
            let (mut waiting, mut turns) = (Vec::new(), JoinSet::new());
            while calls.recv_many(&mut waiting, MOST_ITEMS).await > 0 {
                let (items, replies): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
                let is_crowded = (2..MOST_ITEMS).contains(&items.len());
                while turns.try_join_next().is_some() {}
                turns.spawn(answer(run(items), replies));
                let _ = timeout(PATIENCE, turns.join_next()).await;
                if is_crowded {
                    sleep(REST).await;
                }
            }
        });
        Self(sender)
    }

    /// By a statement that begins after this call.
    pub async fn ask(&self, item: T) -> Result<R> {
        let (reply, answer) = oneshot::channel();
        self.0.send((item, reply)).await.map_err(|_| Error::stopping())?;
        answer.await.map_err(|_| Error::stopping())?
    }
}

async fn answer<R>(turn: impl Future<Output = Result<Vec<R>>>, replies: Vec<oneshot::Sender<Result<R>>>) {
    match turn.await {
        Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(Ok(answer)))),
        Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join_all, pending};

    use super::*;

    /// Answers each number with itself and the size of its turn. A turn with a 0 never ends, and one with 999 fails.
    fn shared() -> Shared<usize, (usize, usize)> {
        Shared::taking_turns(async |items: Vec<usize>| {
            if items.contains(&0) {
                pending::<()>().await;
            }
            let answers = items.iter().map(|&item| (item, items.len())).collect();
            if items.contains(&999) { Err(Error::not_ready("it failed")) } else { Ok(answers) }
        })
    }

    #[tokio::test]
    async fn callers_that_come_together_share_a_turn_and_each_gets_its_own_answer() {
        let shared = shared();
        let answers = join_all((1..=20).map(|item| shared.ask(item))).await;
        let answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
        assert_eq!(answers, (1..=20).map(|item| (item, 20)).collect::<Vec<_>>());
    }

    #[tokio::test]
    async fn a_turn_that_hangs_or_fails_takes_no_later_one_with_it() {
        let shared = shared();
        assert!(timeout(REST, shared.ask(0)).await.is_err());
        let (one, other) = tokio::join!(shared.ask(999), shared.ask(1));
        assert!(one.is_err() && other.is_err());
        assert_eq!(shared.ask(2).await.unwrap(), (2, 1));
    }
}
