//! The accept loop, signals and shutdown. Each connection has a thread, so a stalled one delays no
//! other.

use super::handler::{Reply, RequestHandler};
use super::listener::Listener;
use super::peer::{Peer, authorize_peer};
use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use parking_lot::{Condvar, Mutex};
use sd_notify::NotifyState;
use std::io::{self, BufReader, ErrorKind};
use std::mem::DropGuard;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use zipf_proto::{
    DeadlineStream, FrameError, MAX_REQUEST_BYTES, Response, ServerErrorKind, read_frame,
    write_frame,
};

/// Members of the socket's group may use half of these, and each member a quarter, so that root
/// and the other members can always connect.
const MAX_CONNECTION_COUNT: usize = 2048;
/// A client sends its request immediately after connecting.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Allows for streaming a backup of the maximum capacity.
const RESPONSE_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a shutdown waits for open connections.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);
/// The delay after `accept` fails, which it does while file descriptors are exhausted.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

struct Server {
    handler: RequestHandler,
    /// The uid of each open connection's peer.
    peer_uids: Mutex<Vec<u32>>,
    connection_closed: Condvar,
}

/// Blocks the handled signals in this thread and in those that it starts later, and returns a
/// descriptor that receives them.
pub fn create_signal_fd() -> Result<SignalFd> {
    let handled = SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]);
    // With SIGXFSZ blocked, exceeding the file size limit fails a write, as a full disk does.
    (handled | Signal::SIGXFSZ).thread_block()?;
    Ok(SignalFd::with_flags(&handled, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?)
}

/// Returns after SIGTERM or SIGINT, when no commit is in progress.
pub fn serve_connections(
    listener: Listener,
    signal_fd: &SignalFd,
    handler: RequestHandler,
) -> Result<()> {
    let (_, max_file_count) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, max_file_count, max_file_count)?;
    let server = Arc::new(Server {
        handler,
        peer_uids: Mutex::default(),
        connection_closed: Condvar::new(),
    });
    log::info!("listening on {}", listener.path.display());
    sd_notify::notify(&[NotifyState::Ready])?;
    loop {
        let fds = [listener.socket.as_fd(), signal_fd.as_fd()];
        match poll(&mut fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)), PollTimeout::NONE) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        match signal_fd.read_signal()? {
            Some(signal) if signal.ssi_signo == Signal::SIGHUP as u32 => {
                server.handler.reload_config()
            }
            Some(_) => break,
            None => accept_connection(&listener, &server),
        }
    }
    drop(listener);
    let has_connections = |uids: &mut Vec<u32>| !uids.is_empty();
    server.connection_closed.wait_while_for(
        &mut server.peer_uids.lock(),
        has_connections,
        SHUTDOWN_TIMEOUT,
    );
    server.handler.storage.stop_commits();
    log::info!("stopped");
    Ok(())
}

fn accept_connection(listener: &Listener, server: &Arc<Server>) {
    let stream = match listener.socket.accept() {
        Ok((stream, _)) => Arc::new(stream),
        Err(error) if error.kind() == ErrorKind::WouldBlock => return,
        Err(error) => {
            log::error!("cannot accept a connection: {error}");
            return thread::sleep(ACCEPT_BACKOFF);
        }
    };
    let result = authorize_peer(&stream, listener)
        .and_then(|peer| spawn_connection_thread(&stream, peer, server));
    if let Err(error) = result {
        // A new socket's buffer has room for this, so the write cannot block.
        send_reply(&stream, Err(error));
    }
}

/// Fails if `peer` has reached its share of the connections, or if the thread cannot be started.
fn spawn_connection_thread(
    stream: &Arc<UnixStream>,
    peer: Peer,
    server: &Arc<Server>,
) -> Result<()> {
    let mut uids = server.peer_uids.lock();
    let has_capacity = if peer.is_administrator {
        uids.len() < MAX_CONNECTION_COUNT
    } else {
        let own_count = uids.iter().filter(|&&uid| uid == peer.uid).count();
        uids.len() < MAX_CONNECTION_COUNT / 2 && own_count < MAX_CONNECTION_COUNT / 4
    };
    ensure!(has_capacity, "too many connections");
    uids.push(peer.uid);
    drop(uids);
    let server = DropGuard::new(server.clone(), move |server| {
        let mut uids = server.peer_uids.lock();
        let index = uids.iter().position(|&uid| uid == peer.uid).expect("pushed above");
        uids.swap_remove(index);
        server.connection_closed.notify_all();
    });
    let stream = stream.clone();
    thread::Builder::new().spawn(move || handle_connection(&stream, peer, &server.handler))?;
    Ok(())
}

fn handle_connection(stream: &UnixStream, peer: Peer, handler: &RequestHandler) {
    let result = match read_frame(DeadlineStream::new(stream, REQUEST_TIMEOUT), MAX_REQUEST_BYTES) {
        Ok(request) => handler.handle_request(request, peer),
        Err(FrameError::Closed) => return,
        Err(error) => {
            let kind = match error {
                FrameError::TimedOut => ServerErrorKind::RequestTimeout,
                _ => ServerErrorKind::Other,
            };
            Err(kind.with_message(format!("bad request: {error}")).into())
        }
    };
    send_reply(stream, result);
}

/// Logs an error before sending it. A failed write is ignored: the client reports its own error.
fn send_reply(stream: &UnixStream, result: Result<Reply<'_>>) {
    let Reply { response, attachment } = result.unwrap_or_else(|error| {
        let message = format!("{error:#}");
        log::error!("{message}");
        let error =
            error.downcast().unwrap_or_else(|_| ServerErrorKind::Other.with_message(message));
        Reply { response: Response::Error(error), attachment: None }
    });
    let mut stream = DeadlineStream::new(stream, RESPONSE_TIMEOUT);
    if let (Ok(()), Some(backup)) = (write_frame(stream, &response), attachment) {
        let _ = io::copy(&mut BufReader::with_capacity(1 << 20, backup), &mut stream);
    }
}
