//! The rules' way of saying no.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub ground: Ground,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Invalid,
    Unknown,
    WrongState,
}

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { ground: Ground::Invalid, message: message.into(), hint: None }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { ground: Ground::Unknown, message: message.into(), hint: None }
    }

    pub fn wrong_state(message: impl Into<String>) -> Self {
        Self { ground: Ground::WrongState, message: message.into(), hint: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
