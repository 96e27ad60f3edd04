//! A daemon's options, and the same as they were typed, so that a service passes a new flag on with no code for it.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};

pub struct Flags<T> {
    pub options: T,
    /// Each flag that the command line or a variable set, with its values.
    pub given: Vec<(Arg, Vec<OsString>)>,
}

impl<T: Args> FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> clap::error::Result<Self> {
        let given = |flag: &Arg| {
            let id = flag.get_id().as_str();
            let values = matches.get_raw(id).filter(|_| matches.value_source(id) != Some(ValueSource::DefaultValue))?;
            Some((flag.clone(), values.map(OsString::from).collect()))
        };
        let given = T::augment_args(Command::new("")).get_arguments().filter_map(given).collect();
        Ok(Self { options: T::from_arg_matches(matches)?, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> clap::error::Result<()> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl<T: Args> Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
