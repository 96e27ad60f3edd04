//! Every command, route of the board and MCP tool, on a team's deployment and on one with ten times as much of everything.

mod coverage;
mod round;
mod subjects;
mod table;
mod team;

use std::time::{Duration, Instant};

use self::{round::Round, table::Line, team::Team};
use crate::{
    figures::{Figures, percentile_ms},
    start,
};

const ROUNDS: usize = 5;
/// A paragraph that has taken this long stops after three rounds.
const LONG: Duration = Duration::from_secs(5);

pub async fn measure(figures: &mut Figures) {
    let paragraphs = table::read();
    let untimed = coverage::untimed(&paragraphs.iter().flatten().collect::<Vec<_>>(), figures).await;
    untimed.iter().for_each(|name| println!("no line of tests/bench/wide/tables times {name}"));
    figures.at_most("commands, routes and tools that are not timed", untimed.len() as f64, "", 0.0);

    let mut teams = [Team::at(1).await, Team::at(10).await];
    let mut starts = [vec![], vec![]];
    for side in [0, 1].repeat(ROUNDS) {
        starts[side].push(start::enqueue_to_start(&teams[side].fleet).await);
    }
    compare(figures, "enqueue to agent start", table::LINEAR, starts);

    let mut failed = 0;
    for lines in &paragraphs {
        match time(&mut teams, lines).await {
            Ok(samples) => {
                for (line, samples) in lines.iter().zip(samples) {
                    line.most.into_iter().for_each(|most| compare(figures, &line.title(), most, samples.clone()));
                }
            }
            Err(cause) => {
                println!("{cause:#}");
                failed += 1;
            }
        }
    }
    figures.at_most("paragraphs that failed", failed.into(), "", 0.0);
}

/// Of each line, what it took on each team.
async fn time(teams: &mut [Team; 2], lines: &[Line]) -> anyhow::Result<Vec<[Vec<Duration>; 2]>> {
    let (began, mut samples) = (Instant::now(), vec![[vec![], vec![]]; lines.len()]);
    for _ in (0..ROUNDS).take_while(|round| *round < 3 || began.elapsed() < LONG) {
        for (side, team) in teams.iter_mut().enumerate() {
            for (samples, took) in samples.iter_mut().zip(Round::play(team, lines).await?) {
                samples[side].push(took);
            }
        }
    }
    Ok(samples)
}

fn compare(figures: &mut Figures, what: &str, most: f64, samples: [Vec<Duration>; 2]) {
    let [usual, large] = samples.map(|mut samples| percentile_ms(&mut samples, 50));
    figures.at_most(&format!("{what:.36} ({usual:.1} and {large:.1} ms)"), large / usual, "x", most);
}
