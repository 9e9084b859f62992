//! Sends requests to the daemon, with a timeout.

use crate::error::ClientError;
use socket2::{Domain, SockAddr, Socket, Type};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use zipf_proto::{
    CheckRequest, DaemonStatus, DeadlineStream, FrameError, LoginRequest, LoginVerdict, Request,
    Response, RotationResult, SketchScope, SketchStats, Verdict, WeakAccount, read_frame,
    write_frame,
};

/// Fits one verdict or an error message. It bounds the allocation in a setuid process.
const MAX_CHECK_RESPONSE_BYTES: usize = 1 << 16;
/// Fits the estimate histogram of a password that 100 million users submitted.
const MAX_RESPONSE_BYTES: usize = 1 << 30;

/// Opens one connection for each request. Every method fails if the daemon is unreachable, times
/// out or responds with an error.
#[derive(Clone, Debug)]
pub struct Client {
    pub socket: PathBuf,
    /// Applies to connecting and sending, and then again to receiving the whole response.
    pub timeout: Duration,
}

impl Client {
    pub fn new(socket: &Path, timeout: Duration) -> Self {
        Self { socket: socket.to_owned(), timeout }
    }

    /// Has the daemon count and evaluate one password.
    pub fn check_password(&self, check: CheckRequest) -> Result<Verdict, ClientError> {
        Ok(self.check_batch(vec![check])?.swap_remove(0))
    }

    /// Returns the verdicts of at most [`zipf_proto::MAX_BATCH_SIZE`] checks, in order.
    pub fn check_batch(&self, checks: Vec<CheckRequest>) -> Result<Vec<Verdict>, ClientError> {
        checks.iter().try_for_each(CheckRequest::validate_account)?;
        let check_count = checks.len();
        match self.send_request(&Request::Check(checks))?.0 {
            Response::Verdicts(verdicts) if verdicts.len() == check_count => Ok(verdicts),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Has the daemon evaluate a password that is in use. The timeout applies once, to the whole call.
    pub fn check_login(&self, request: LoginRequest) -> Result<LoginVerdict, ClientError> {
        request.check.validate_account()?;
        match self.send_request(&Request::Login(request))?.0 {
            Response::Login(verdict) => Ok(verdict),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Returns the accounts in order of name.
    pub fn list_weak_accounts(&self) -> Result<Vec<WeakAccount>, ClientError> {
        match self.send_request(&Request::ListWeakAccounts)?.0 {
            Response::WeakAccounts(accounts) => Ok(accounts),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    pub fn get_status(&self) -> Result<DaemonStatus, ClientError> {
        match self.send_request(&Request::GetStatus)?.0 {
            Response::Status(status) => Ok(*status),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    pub fn get_sketch_stats(&self, scope: SketchScope) -> Result<SketchStats, ClientError> {
        match self.send_request(&Request::GetSketchStats(scope))?.0 {
            Response::SketchStats(stats) => Ok(*stats),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Returns a reader of a copy of the state file that the daemon has verified.
    pub fn open_backup(&self) -> Result<BackupReader, ClientError> {
        match self.send_request(&Request::Backup)? {
            (Response::Backup { byte_count }, stream) => Ok(BackupReader {
                remaining_bytes: byte_count,
                stream,
                deadline: Instant::now() + self.timeout,
            }),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Returns once the lists on disk are active.
    pub fn reload_lists(&self) -> Result<(), ClientError> {
        match self.send_request(&Request::ReloadLists)?.0 {
            Response::ListsReloaded => Ok(()),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Starts a new generation. Unless `is_confirmed`, the daemon declines to discard a generation
    /// that has more submissions than the one it retains.
    pub fn rotate_generation(&self, is_confirmed: bool) -> Result<RotationResult, ClientError> {
        match self.send_request(&Request::Rotate { is_confirmed })?.0 {
            Response::Rotation(result) => Ok(result),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    /// Clears the day's attempts of `account`, and returns how many there were.
    pub fn reset_attempts(&self, account: &[u8]) -> Result<u32, ClientError> {
        match self.send_request(&Request::ResetAttempts { account: account.to_vec() })?.0 {
            Response::AttemptsReset { attempt_count } => Ok(attempt_count),
            _ => Err(ClientError::UnexpectedResponse),
        }
    }

    fn send_request(&self, request: &Request) -> Result<(Response, UnixStream), ClientError> {
        let deadline = Instant::now() + self.timeout;
        let stream = self
            .connect_socket(deadline)
            .map_err(|cause| ClientError::Unreachable { socket: self.socket.clone(), cause })?;
        let write_result = write_frame(DeadlineStream { stream: &stream, deadline }, request);
        // The daemon gets the full timeout from now on. Otherwise a user who stopped this process
        // before the write could make a healthy daemon time out.
        let response_timeout = match request {
            _ if write_result.is_err() => Duration::ZERO,
            Request::Login(_) => deadline.saturating_duration_since(Instant::now()),
            _ => self.timeout,
        };
        let max_size = match request {
            Request::Check(checks) => MAX_CHECK_RESPONSE_BYTES * checks.len().max(1),
            Request::Login(_) => MAX_CHECK_RESPONSE_BYTES,
            _ => MAX_RESPONSE_BYTES,
        };
        // A daemon that rejects the connection sends its reason and closes before the write.
        match (read_frame(DeadlineStream::new(&stream, response_timeout), max_size), write_result) {
            (Ok(Response::Error(error)), _) => Err(ClientError::Server(error)),
            (_, Err(error)) | (Err(error), _) => Err(ClientError::Transport(error)),
            (Ok(response), Ok(())) => Ok((response, stream)),
        }
    }

    fn connect_socket(&self, deadline: Instant) -> io::Result<UnixStream> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        let address = SockAddr::unix(&self.socket)?;
        loop {
            // While a hung daemon's backlog is full, connect blocks for the send timeout.
            let remaining = deadline.saturating_duration_since(Instant::now());
            socket.set_write_timeout(Some(remaining.max(Duration::from_millis(1))))?;
            match socket.connect(&address) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map(|()| OwnedFd::from(socket).into()),
            }
        }
    }
}

/// Streams the state file from the daemon. A read fails if the stream is truncated.
#[derive(Debug)]
pub struct BackupReader {
    pub remaining_bytes: u64,
    stream: UnixStream,
    deadline: Instant,
}

impl Read for BackupReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.remaining_bytes == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let stream = DeadlineStream { stream: &self.stream, deadline: self.deadline };
        let error = match stream.take(self.remaining_bytes).read(buffer) {
            Ok(0) => FrameError::Truncated,
            Ok(byte_count) => {
                self.remaining_bytes -= byte_count as u64;
                return Ok(byte_count);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
            Err(error) => error.into(),
        };
        Err(io::Error::other(ClientError::Transport(error)))
    }
}
