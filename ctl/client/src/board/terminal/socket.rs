//! One page's attachment. Keys come as binary messages, and all else is JSON.

use axum::{
    extract::{
        Path, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use axum_extra::extract::Query;
use futures::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use longshore_proto::v1::TerminalSize;
use longshore_runtime::problem::Problem;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};

use super::screen::{Frame, Screen};
use crate::{
    board::Board,
    command::task::get as get_task,
    output::text,
    terminal::{self, Act, Event, QUEUE},
};

/// The page cuts a long paste into pieces.
const MAX_MESSAGE_BYTES: usize = 128 << 10;

#[derive(Deserialize)]
pub struct Opening {
    columns: u16,
    rows: u16,
    #[serde(default)]
    rejoin: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FromPage {
    Resize {
        columns: u16,
        rows: u16,
    },
    /// It is ready for another frame. A slow or hidden page thus gets fewer frames, and not a backlog.
    Drawn,
    Detach,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ToPage {
    Waiting(String),
    Opened(String),
    Frame(Frame),
    Closed(String),
    Failed(String),
}

type Outgoing = SplitSink<WebSocket, Message>;

pub async fn open(
    State(board): State<Board>,
    Path(task): Path<String>,
    Query(opening): Query<Opening>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.max_message_size(MAX_MESSAGE_BYTES).on_upgrade(move |socket| serve(board, task, opening, socket))
}

async fn serve(board: Board, task: String, Opening { columns, rows, rejoin }: Opening, socket: WebSocket) {
    let (mut outgoing, incoming) = socket.split();
    let ((acts, acted), (events, happened)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    let (size, drawn) = (terminal::size(columns, rows), Notify::new());
    let listening = async {
        board.stopping.run_until_cancelled(listen(incoming, acts, &drawn)).await;
        std::future::pending().await
    };
    let attending = terminal::attend(&board.link, (&task, size, rejoin), acted, events);
    let (end, ()) = tokio::select! {
        both = async { tokio::join!(attending, show(&mut outgoing, happened, size, &drawn)) } => both,
        never = listening => never,
    };
    let farewell = async {
        let end = end?;
        let task = get_task(&board.link, &task).await?;
        Ok::<_, Problem>(terminal::farewell(&task, &end))
    };
    let last = match farewell.await {
        Ok(words) => ToPage::Closed(text::line(&words)),
        Err(Problem { message, hint: Some(hint), .. }) => ToPage::Failed(text::line(&format!("{message}; {hint}"))),
        Err(problem) => ToPage::Failed(text::line(&problem.message)),
    };
    send(&mut outgoing, last).await;
    let _ = outgoing.close().await;
}

/// Until the page detaches or goes away.
async fn listen(mut incoming: SplitStream<WebSocket>, acts: mpsc::Sender<Act>, drawn: &Notify) {
    while let Some(Ok(message)) = incoming.next().await {
        let act = match message {
            Message::Binary(keys) => Act::Keys(keys),
            Message::Text(json) => match serde_json::from_str(json.as_str()) {
                Ok(FromPage::Resize { columns, rows }) => Act::Resize(terminal::size(columns, rows)),
                Ok(FromPage::Drawn) => {
                    drawn.notify_one();
                    continue;
                }
                Ok(FromPage::Detach) | Err(_) => return,
            },
            Message::Close(_) => return,
            Message::Ping(_) | Message::Pong(_) => continue,
        };
        let _ = acts.send(act).await;
    }
}

async fn show(outgoing: &mut Outgoing, mut events: mpsc::Receiver<Event>, size: TerminalSize, drawn: &Notify) {
    let (mut screen, mut has_changed) = (Screen::new(size), false);
    drawn.notify_one();
    loop {
        let event = tokio::select! {
            biased;
            () = drawn.notified(), if has_changed => {
                has_changed = false;
                send(outgoing, ToPage::Frame(screen.frame())).await;
                continue;
            }
            event = events.recv() => event,
        };
        match event {
            Some(Event::Waiting(words)) => send(outgoing, ToPage::Waiting(text::line(&words))).await,
            Some(Event::Opened(opened)) => {
                (screen, has_changed) = (Screen::new(opened.size.unwrap_or(size)), false);
                let what = if opened.agent { "The agent" } else { "A shell" };
                send(outgoing, ToPage::Opened(format!("{what} on worker {}", opened.worker))).await;
            }
            Some(Event::Data(data)) => {
                screen.process(&data);
                has_changed = true;
            }
            Some(Event::Resized(size)) => {
                screen.resize(size);
                has_changed = true;
            }
            None if has_changed => return send(outgoing, ToPage::Frame(screen.frame())).await,
            None => return,
        }
    }
}

/// That the page has gone is noticed by [`listen`].
async fn send(outgoing: &mut Outgoing, message: ToPage) {
    if let Ok(json) = serde_json::to_string(&message) {
        let _ = outgoing.send(Message::text(json)).await;
    }
}
