//! The one shape of an error that a person reads: a cause, a hint and an exit code.

use std::{collections::HashMap, error::Error};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "longshore";

/// In the words of rustls.
const OURS_REFUSED: &str = "received fatal alert";
const THEIRS_REFUSED: &str = "invalid peer certificate";

/// The longest message or hint. Both travel in HTTP/2 trailers, which peers cap at about 16 KiB.
const MAX_TEXT_BYTES: usize = 1024;
/// A message of several lines is a list of faults. Up to this much of it travels among the details.
const MAX_LIST_BYTES: usize = 5 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: Kind,
    /// Names the cause, in lower case and without a full stop.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Failed,
    InvalidInput,
    NotFound,
    CannotConnect,
    NotAuthenticated,
    NotAllowed,
    WrongState,
    NotReady,
}

impl Kind {
    /// The `error` field of `--json`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::InvalidInput => "invalid_input",
            Self::NotFound => "not_found",
            Self::CannotConnect => "cannot_connect",
            Self::NotAuthenticated => "not_authenticated",
            Self::NotAllowed => "not_allowed",
            Self::WrongState => "wrong_state",
            Self::NotReady => "not_ready",
        }
    }

    /// The way back from [`Kind::name`]. One that this version does not know is a plain failure.
    pub fn named(name: &str) -> Self {
        use Kind::*;
        let kinds = [InvalidInput, NotFound, CannotConnect, NotAuthenticated, NotAllowed, WrongState, NotReady];
        kinds.into_iter().find(|kind| kind.name() == name).unwrap_or(Failed)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::InvalidInput => 2,
            Self::NotFound => 3,
            Self::CannotConnect => 4,
            Self::NotAuthenticated | Self::NotAllowed => 5,
            Self::WrongState => 6,
            Self::NotReady => 7,
        }
    }

    /// Whether the same request may succeed if it is sent again.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::CannotConnect | Self::NotReady)
    }

    fn grpc_code(self) -> Code {
        match self {
            Self::Failed => Code::Internal,
            Self::InvalidInput => Code::InvalidArgument,
            Self::NotFound => Code::NotFound,
            Self::CannotConnect | Self::NotReady => Code::Unavailable,
            Self::NotAuthenticated => Code::Unauthenticated,
            Self::NotAllowed => Code::PermissionDenied,
            Self::WrongState => Code::FailedPrecondition,
        }
    }
}

impl Problem {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidInput, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Kind::NotFound, message)
    }

    pub fn wrong_state(message: impl Into<String>) -> Self {
        Self::new(Kind::WrongState, message)
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Whether either side turned the other's certificate away before any call.
    pub fn is_of_the_handshake(&self) -> bool {
        [OURS_REFUSED, THEIRS_REFUSED].iter().any(|words| self.message.contains(words))
    }

    /// A failure below gRPC: the network, or either side's refusal of a certificate.
    pub fn from_transport(error: &(dyn Error + 'static)) -> Self {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
        // h2 keeps only the text of a TLS error.
        if cause.contains("received fatal alert: CertificateExpired") {
            // It passes, since the next dial renews a certificate that has run out meanwhile.
            Self::new(Kind::NotReady, "by the server's clock this certificate has expired, or is not valid yet")
                .hint("compare the two machines' clocks")
        } else if cause.contains("invalid peer certificate: certificate expired") {
            Self::new(Kind::NotReady, format!("the server's certificate has expired ({cause})"))
                .hint("check this machine's clock, and under an outside authority the server's --tls-cert")
        } else if cause.contains(OURS_REFUSED) {
            Self::new(Kind::NotAuthenticated, format!("the server refused this certificate ({cause})"))
                .hint("it is from another deployment or authority, or not meant for a client; log in or join again")
        } else if cause.contains(THEIRS_REFUSED) {
            let hint = match cause.contains("not valid for name") {
                true => {
                    "use one of its names; to give it this one, start the server with `up --listen HOST:PORT`, \
                     or run `server init --host HOST` and restart it"
                }
                false => "check the address; if the deployment is new, join it with a new token",
            };
            Self::new(Kind::NotAuthenticated, format!("the server's certificate is not the expected one ({cause})"))
                .hint(hint)
        } else {
            Self::new(Kind::CannotConnect, format!("cannot reach the server: {cause}"))
                .hint("check that it is running; if it is this machine's own, `longshore up` starts it")
        }
    }
}

impl From<Problem> for Status {
    fn from(problem: Problem) -> Self {
        let Problem { kind, message, hint } = problem;
        let hint = hint.map(|hint| ("hint".to_owned(), clip(&hint, MAX_TEXT_BYTES)));
        let is_long_list = message.len() > MAX_TEXT_BYTES && message.contains('\n');
        let list = is_long_list.then(|| ("message".to_owned(), clip(&message, MAX_LIST_BYTES)));
        let more: HashMap<_, _> = hint.into_iter().chain(list).collect();
        let details = ErrorDetails::with_error_info(kind.name().to_uppercase(), DOMAIN, more);
        Self::with_error_details(kind.grpc_code(), clip(&message, MAX_TEXT_BYTES), details)
    }
}

impl From<Status> for Problem {
    fn from(status: Status) -> Self {
        // Only a status that was made on this side, from a broken connection, has a source.
        if let Some(source) = status.source() {
            return Self::from_transport(source);
        }
        if let Some(limit) = exceeded_limit(&status) {
            let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
            return Self::invalid(format!("the call is over the limit of {limit} for one message"))
                .hint("shorten its longest field, or split it into several calls");
        }
        let info = status.get_details_error_info();
        let kind = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => Kind::InvalidInput,
            Code::NotFound => Kind::NotFound,
            Code::Unauthenticated => Kind::NotAuthenticated,
            Code::PermissionDenied => Kind::NotAllowed,
            Code::FailedPrecondition | Code::Aborted | Code::AlreadyExists => Kind::WrongState,
            Code::Unavailable if info.is_some() => Kind::NotReady,
            Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled => Kind::CannotConnect,
            _ => Kind::Failed,
        };
        let mut more = info.map(|info| info.metadata).unwrap_or_default();
        let message = more.remove("message").unwrap_or_else(|| status.message().to_owned());
        Self { kind, message, hint: more.remove("hint") }
    }
}

/// Keeps the kind and hint of a problem among the causes, and the text of them all.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast::<Self>() {
            Ok(problem) => Self { message, ..problem },
            Err(_) => Self::failed(message),
        }
    }
}

/// In bytes, where tonic has refused a message for its size. It tells that only in words.
fn exceeded_limit(status: &Status) -> Option<u64> {
    let (_, limit) = status.message().split_once("the limit is: ").filter(|_| status.code() == Code::OutOfRange)?;
    limit.strip_suffix(" bytes")?.parse().ok()
}

fn clip(text: &str, most: usize) -> String {
    match text.floor_char_boundary(most) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_crosses_the_wire_with_its_kind_and_hint() {
        use Kind::*;
        for kind in [Failed, InvalidInput, NotFound, NotAuthenticated, NotAllowed, WrongState, NotReady] {
            let problem = Problem::new(kind, "no repo “api”").hint("add it");
            assert_eq!(Problem::from(Status::from(problem.clone())), problem);
        }
    }

    #[test]
    fn a_name_that_the_certificate_lacks_is_told_from_another_authority() {
        let hint = |fault| Problem::from_transport(&rustls::Error::InvalidCertificate(fault)).hint.unwrap();
        let (expected, presented) = ("queue.example".try_into().unwrap(), vec!["laptop".to_owned()]);
        assert!(hint(rustls::CertificateError::NotValidForNameContext { expected, presented }).contains("up --listen"));
        assert!(hint(rustls::CertificateError::UnknownIssuer).ends_with("a new token"));
    }

    #[test]
    fn a_message_that_quotes_huge_input_still_fits_in_trailers() {
        let status = Status::from(Problem::invalid("é".repeat(100_000)));
        assert_eq!(status.message(), format!("{}…", "é".repeat(512)));
    }
}
