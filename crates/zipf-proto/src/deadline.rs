//! A socket with one deadline for all of its reads and writes.

use socket2::SockRef;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// A peer cannot extend the deadline by sending one byte at a time.
///
/// After the deadline, operations become non-blocking instead of failing. A user can stop a setuid
/// process for any length of time, and a response that arrived meanwhile must still be read.
#[derive(Clone, Copy)]
pub struct DeadlineStream<'a> {
    pub stream: &'a UnixStream,
    pub deadline: Instant,
}

impl<'a> DeadlineStream<'a> {
    pub fn new(stream: &'a UnixStream, timeout: Duration) -> Self {
        Self { stream, deadline: Instant::now() + timeout }
    }

    fn apply_deadline(
        &self,
        set_timeout: fn(&UnixStream, Option<Duration>) -> io::Result<()>,
    ) -> io::Result<()> {
        let remaining = self.deadline.saturating_duration_since(Instant::now());
        self.stream.set_nonblocking(remaining.is_zero())?;
        if remaining.is_zero() { Ok(()) } else { set_timeout(self.stream, Some(remaining)) }
    }
}

impl Read for DeadlineStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.apply_deadline(UnixStream::set_read_timeout)?;
        self.stream.read(buffer)
    }
}

impl Write for DeadlineStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.apply_deadline(UnixStream::set_write_timeout)?;
        // SIGPIPE would terminate the program that loaded the module.
        SockRef::from(self.stream).send_with_flags(bytes, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
