//! The command line's contract.

mod briefs;
mod checkout;
mod conventions;
mod output;
mod reference;
mod run;
mod waiting;
