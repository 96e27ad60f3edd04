//! The rules' way of saying no.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub ground: Ground,
    pub message: String,
    pub hint: Option<String>,
    /// The way to the field that is at fault, in a document.
    pub field: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Invalid,
    Unknown,
    WrongState,
}

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { ground: Ground::Invalid, message: message.into(), hint: None, field: Vec::new() }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { ground: Ground::Unknown, message: message.into(), hint: None, field: Vec::new() }
    }

    pub fn wrong_state(message: impl Into<String>) -> Self {
        Self { ground: Ground::WrongState, message: message.into(), hint: None, field: Vec::new() }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

pub trait At {
    /// Places a refusal under these fields of a document.
    #[must_use]
    fn at(self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Self;
}

impl<T> At for Result<T, Refusal> {
    fn at(self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.map_err(|refusal| {
            let field = fields.into_iter().map(|name| name.as_ref().to_owned()).chain(refusal.field).collect();
            Refusal { field, ..refusal }
        })
    }
}
