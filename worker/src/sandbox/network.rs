//! A network that holds only a loopback, and that several sandboxes share.
//!
//! Bubblewrap can make a network namespace but not join one, and a process with threads can do neither. So two
//! short-lived helpers, both this very program, do it. One runs in a new namespace and hands the worker a listener
//! on its loopback, which keeps every process of the gateway out of the sandbox. The other joins the namespace and
//! becomes bubblewrap.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{self, ExitCode, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use tokio::{process::Command, time::timeout};

use crate::fault::one_line;

/// The same in every network, since a set-up's result may hold it. It lies below the ports that the kernel hands out.
pub const GATEWAY_PORT: u16 = 17878;

const LISTEN: &str = "--sandbox-listen";
const JOIN: &str = "--sandbox-join";
const CREATE_TIMEOUT: Duration = Duration::from_secs(30);

/// Room for a listener and two namespaces.
const SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// It lasts as long as a clone of this, its listener or a program in it.
#[derive(Clone)]
pub struct Network(Arc<Namespaces>);

struct Namespaces {
    /// It owns the other. A sandbox has a user namespace below this one, and so no say over the network.
    user: OwnedFd,
    net: OwnedFd,
}

impl Network {
    /// A new network, and a listener on its loopback.
    pub(super) async fn create(bwrap: &Path) -> anyhow::Result<(Self, TcpListener)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(bwrap);
        // As stdin, the program is found even after an upgrade has replaced its file.
        command.args(["--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--", "/proc/self/fd/0", LISTEN]);
        command.stdin(File::open("/proc/self/exe")?).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
        let helper = command.env_clear().current_dir("/").process_group(0).kill_on_drop(true).spawn()?;
        let ended = timeout(CREATE_TIMEOUT, helper.wait_with_output()).await.context("it hangs")??;
        ensure!(ended.status.success(), "{} ({})", one_line(&String::from_utf8_lossy(&ended.stderr)), ended.status);

        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut parcel = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut parcel, RecvFlags::DONTWAIT | linux::CLOSE_ON_EXEC)?;
        let Some(RecvAncillaryMessage::ScmRights(files)) = parcel.drain().next() else {
            anyhow::bail!("the worker has too many files open")
        };
        let files = <[OwnedFd; 3]>::try_from(files.collect::<Vec<_>>());
        let [listener, user, net] = files.ok().context("the worker has too many files open")?;
        Ok((Self(Arc::new(Namespaces { user, net })), listener.into()))
    }
}

/// Starts bubblewrap in `network`, or else in an empty one. The network must be kept while the process starts.
pub(super) fn command(bwrap: &Path, network: Option<&Network>) -> Command {
    let Some(Network(namespaces)) = network else {
        let mut command = Command::new(bwrap);
        command.arg("--unshare-net");
        return command;
    };
    let worker = process::id();
    let mut command = Command::new(format!("/proc/{worker}/exe"));
    let files = [&namespaces.user, &namespaces.net].map(|file| format!("/proc/{worker}/fd/{}", file.as_raw_fd()));
    command.arg(JOIN).args(files).arg(bwrap);
    command
}

/// Does a helper's job, if this process was started as one. Call it before any thread is started.
pub fn run_helper() -> Option<ExitCode> {
    let done = match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [job] if job == LISTEN => listen(),
        [job, user, net, program, args @ ..] if job == JOIN => join([user, net], program, args),
        _ => return None,
    };
    let done = done.inspect_err(|error| eprintln!("longshore: cannot set up the sandbox's network: {error}"));
    Some(done.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn listen() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, GATEWAY_PORT))?;
    let (user, net) = (File::open("/proc/self/ns/user")?, File::open("/proc/self/ns/net")?);
    let files = [listener.as_fd(), user.as_fd(), net.as_fd()];
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut parcel = SendAncillaryBuffer::new(&mut space);
    parcel.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(io::stdout(), &[IoSlice::new(&[0])], &mut parcel, SendFlags::empty())?;
    Ok(())
}

fn join([user, net]: [&OsString; 2], program: &OsString, args: &[OsString]) -> io::Result<()> {
    // The worker's files are out of reach from within the user namespace, so both are opened first.
    [File::open(user)?, File::open(net)?].iter().try_for_each(linux::enter)?;
    Err(process::Command::new(program).args(args).exec())
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    pub const CLOSE_ON_EXEC: RecvFlags = RecvFlags::CMSG_CLOEXEC;

    pub fn enter(namespace: &File) -> io::Result<()> {
        Ok(rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?)
    }
}

/// Other systems have no bubblewrap, and never get this far.
#[cfg(not(target_os = "linux"))]
mod linux {
    use super::*;

    pub const CLOSE_ON_EXEC: RecvFlags = RecvFlags::empty();

    pub fn enter(_: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
