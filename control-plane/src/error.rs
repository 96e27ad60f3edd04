//! The one place where failures become what callers see.

use deadpool_postgres::PoolError;
use longshore_forge::Error as ForgeError;
use longshore_rules::{
    refusal::{Ground, Refusal},
    text,
};
use longshore_runtime::problem::{Kind, Problem};
use tonic::Status;

use crate::store::{card::ONE_TASK_A_TICKET, theirs::ONE_TASK_A_PULL};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] pub Problem);

impl Error {
    pub fn not_ready(message: impl Into<String>) -> Self {
        Self(Problem::new(Kind::NotReady, message).hint("try again shortly"))
    }

    pub fn stopping() -> Self {
        Self::not_ready("the server is shutting down")
    }

    /// A fault of the server's own, and not of the request.
    pub fn internal(what: &str, cause: impl Into<anyhow::Error>) -> Self {
        Self(Problem::failed(format!("{what}: {:#}", cause.into())))
    }

    pub fn is_transient(&self) -> bool {
        self.0.kind.is_transient()
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { ground, message, hint, .. }: Refusal) -> Self {
        let kind = match ground {
            Ground::Invalid => Kind::InvalidInput,
            Ground::Unknown => Kind::NotFound,
            Ground::WrongState => Kind::WrongState,
        };
        Self(Problem { kind, message, hint })
    }
}

impl From<ForgeError> for Error {
    fn from(error: ForgeError) -> Self {
        let message = text::line(&error.to_string(), 1000);
        match error {
            ForgeError::Transient(_) | ForgeError::RateLimited { .. } => Self::not_ready(message),
            ForgeError::NotFound(_) => Problem::not_found(message).into(),
            ForgeError::Refused { .. } => Problem::invalid(message).into(),
            _ => Problem::failed(message).hint("`longshore doctor` checks the connection").into(),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let constraint = error.as_db_error().and_then(|refusal| refusal.constraint());
        if constraint == Some(ONE_TASK_A_PULL) {
            let problem = Problem::wrong_state("another task has that pull request now");
            return Self(problem.hint("`longshore pr list` shows which"));
        }
        if constraint == Some(ONE_TASK_A_TICKET) {
            let problem = Problem::wrong_state("the ticket already has an unfinished task");
            return Self(problem.hint("`longshore task get KEY` shows which"));
        }
        // The classes for lost connections, deadlocks, a lack of resources, and shutdowns; then a primary that has
        // become a standby, and the timeouts of an idle transaction and of a lock.
        let transient = match error.code() {
            Some(state) => {
                ["08", "40", "53", "57", "25006", "25P03", "55P03"].iter().any(|it| state.code().starts_with(it))
            }
            None => error.is_closed() || std::error::Error::source(&error).is_some_and(|it| it.is::<std::io::Error>()),
        };
        // The detail of a database error can quote a row, and so a brief.
        let cause = match error.as_db_error() {
            Some(refusal) => refusal.message().to_owned(),
            None => format!("{:#}", anyhow::Error::from(error)),
        };
        if transient {
            Self::not_ready(format!("Postgres is unavailable: {cause}"))
        } else {
            Self(Problem::failed(format!("Postgres refused: {cause}")))
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => Self::not_ready(Self::from(error).0.message),
            _ => Self::not_ready("Postgres did not answer in time"),
        }
    }
}

impl From<Error> for Status {
    fn from(Error(problem): Error) -> Self {
        if problem.kind == Kind::Failed {
            tracing::error!("a call failed: {problem}");
        }
        problem.into()
    }
}

/// Callers outside the crate look for the problem itself.
pub fn unwrapped<T>(result: Result<T>) -> anyhow::Result<T> {
    result.map_err(|Error(problem)| problem.into())
}
