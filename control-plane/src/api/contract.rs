//! A brief's contract, from the wire and back.

use longshore_proto::v1 as wire;
use longshore_rules::{
    contract::{Contract, Demand},
    text,
};
use longshore_runtime::problem::Problem;
use serde_json::json;

use crate::error::Result;

const EVIDENCE: [(&str, Demand); 2] = [("screenshots", Demand::Requested), ("screenshots=required", Demand::Required)];

pub fn read(wire::Contract { criteria, frozen, outputs, checks, evidence }: wire::Contract) -> Result<Contract> {
    let checks = checks.map(|json| serde_json::from_str(&json.text)).transpose().map_err(|error| {
        // Its line and column are those of JSON that nobody wrote.
        let cause = error.to_string();
        let cause = text::line(cause.rsplit_once(" at line ").map_or(&cause, |(cause, _)| cause), 500);
        Problem::invalid(format!("the brief's checks are invalid: {cause}"))
            .hint("write each as `NAME: COMMAND`, or as `NAME: {command: COMMAND, timeout: 5m}`")
    })?;
    let mut screenshots = None;
    for given in &evidence {
        let (_, demand) =
            EVIDENCE.iter().find(|(word, _)| word.eq_ignore_ascii_case(given.trim())).ok_or_else(|| {
                Problem::invalid(format!("{:?} is not a kind of evidence", text::line(given, 120)))
                    .hint("give screenshots or screenshots=required")
            })?;
        screenshots = screenshots.filter(|it| *it == Demand::Required).or(Some(*demand));
    }
    Ok(Contract { criteria, frozen, outputs, checks: checks.unwrap_or_default(), screenshots })
}

pub fn wire(contract: &Contract) -> wire::Contract {
    let Contract { criteria, frozen, outputs, checks, screenshots } = contract.clone();
    let evidence = EVIDENCE.iter().filter(|(_, demand)| Some(*demand) == screenshots).map(|(word, _)| (*word).into());
    let checks = Some(wire::Json { text: json!(checks).to_string() });
    wire::Contract { criteria, frozen, outputs, checks, evidence: evidence.collect() }
}
