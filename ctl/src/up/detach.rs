//! The supervisor in the background. It is handed its options on stdin, where no `ps` shows a database's password,
//! and answers with one line on stdout: ready, or why not.

use std::{
    io::{self, Write},
    process::Stdio,
};

use longshore_client::{
    Result, home,
    output::{self, Output, Progress},
};
use longshore_runtime::problem::Problem;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{
    Folder, Options, Place,
    folder::SUPERVISOR,
    log::Log,
    postgres::Postgres,
    supervisor::{self, Started},
};

/// Returns once the deployment is ready, whether this call started it or not.
pub async fn detach(folder: &Folder, options: &Options, output: &Output) -> Result<Started> {
    if let Some(running) = folder.running()? {
        return Ok(Started { running, already: true });
    }
    folder.create()?;
    if folder.complete(options.clone())?.database_url.is_none() {
        // If Postgres has to be installed, that happens where the person can see it.
        Postgres::find(folder, output).await?;
    }
    let _progress = Progress::start(output, "starting a local Longshore");
    let (log_file, log) = Log::open(folder.log(SUPERVISOR))?;
    let mut command = supervisor::own_program(&supervisor::program()?, folder);
    command.args(["up", "--detached"]).env_remove("LONGSHORE_OUTPUT");
    command.envs(home::chosen()?.map(|home| (home::VARIABLE, home)));
    let exchange = async {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log_file).spawn()?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(&serde_json::to_vec(options)?).await?;
        drop(stdin);
        let answer = BufReader::new(stdout).lines().next_line().await?;
        io::Result::Ok((child, answer.unwrap_or_default()))
    };
    let (mut child, answer) =
        exchange.await.map_err(|error| Problem::failed(format!("cannot start the supervisor: {error}")))?;
    if let Ok(started) = serde_json::from_str(&answer) {
        return Ok(started);
    }
    let last_words = log.cause_when("the supervisor", &mut child).await;
    Err(output::parse_error(&answer).unwrap_or(last_words))
}

/// The other end of [`detach`].
pub async fn serve(folder: &Folder, output: &Output) -> Result<()> {
    // Away from the terminal, whose Ctrl-C and hang-up are meant for others.
    rustix::process::setsid().map_err(|error| Problem::failed(format!("cannot leave the terminal: {error}")))?;
    let options = serde_json::from_reader(io::stdin().lock())
        .map_err(|error| Problem::invalid(format!("cannot read the options from stdin: {error}")))?;
    // Whoever asked may have gone, which changes nothing.
    let answer = |line: Value| drop(writeln!(io::stdout(), "{line}"));
    let ready = |started| {
        answer(json!(started));
        Ok(())
    };
    supervisor::run(folder, options, Place::Background, output, ready).await.inspect_err(|problem| {
        answer(output::error_document(problem.kind.name(), &problem.message, problem.hint.as_deref()));
    })
}
