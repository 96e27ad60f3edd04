//! The `longshore` binary: the client, both daemons, and the local deployment that joins them.

mod backup;
mod cli;
mod daemon;
mod dashes;
mod doctor;
mod manual;
mod run;
mod service;
mod up;

use std::process::ExitCode;

use cli::{Cli, Command, WorkerCommand};
use longshore_client::{
    Result,
    command::{self as client, Exit, Session},
};
use longshore_runtime::{
    problem::Problem,
    telemetry::{self, Program},
};
use tokio::runtime::Builder;
use tracing::{Instrument, Span, info_span};

/// An attempt's futures nest deeply, and without optimisation they come close to the usual 2 MiB.
const STACK_BYTES: usize = 8 << 20;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(exit) = longshore_worker::run_helper() {
        return exit;
    }
    let exit = match Cli::read() {
        Ok((session, command, name)) => {
            start(&session, command, &name).unwrap_or_else(|problem| session.fail(&problem))
        }
        Err(exit) => exit,
    };
    ExitCode::from(exit.0)
}

fn start(session: &Session, command: Command, name: &str) -> Result<Exit> {
    let program = match &command {
        Command::Server(daemon::ServerCommand::Run { .. }) => Program::ControlPlane,
        Command::Worker(WorkerCommand::Run(_)) => Program::Worker,
        _ => Program::Client,
    };
    let serves = program != Program::Client || matches!(command, Command::Client(client::Command::Ui(_)));
    // A client does one thing at a time, and starts sooner without a pool of threads.
    let mut builder = if serves { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| Problem::failed(format!("cannot start: {error}")))?;
    let exit = runtime.block_on(async {
        let telemetry = telemetry::init(program)?;
        // The trace of a task starts here. What runs for days is the root of nothing.
        let is_brief =
            !serves && !matches!(command, Command::Up(_) | Command::Client(longshore_client::command::Command::Mcp(_)));
        let span = if is_brief { info_span!("command", otel.name = name) } else { Span::none() };
        let exit = dispatch(session, command).instrument(span).await;
        telemetry.flush().await;
        exit
    });
    // Dropping the runtime would wait for a blocked read or name lookup.
    runtime.shutdown_background();
    exit
}

async fn dispatch(session: &Session, command: Command) -> Result<Exit> {
    match command {
        Command::Run(run) => return run.run(session).await,
        Command::Client(command) => return command.run(session).await,
        Command::Worker(WorkerCommand::Client(command)) => return command.run(session).await,
        Command::Worker(WorkerCommand::Run(worker)) => worker.run().await?,
        Command::Server(command) => command.run(&session.output).await?,
        Command::Up(up) => up.run(session).await?,
        Command::Service(service) => service.run(&session.output).await?,
        Command::Doctor(doctor) => return doctor.run(session).await,
        Command::Completions(completions) => completions.run(&session.output)?,
        Command::Man(man) => man.run(&session.output)?,
        Command::Down => up::down(&session.output).await?,
    }
    Ok(Exit::SUCCESS)
}

/// So that a property fails on every run or on none.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
