//! Framing: `ZPF`, a version byte, a little-endian `u32` length, and a postcard body.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};
use zeroize::Zeroizing;

const MAGIC: [u8; 3] = *b"ZPF";
const PROTOCOL_VERSION: u8 = 5;
const HEADER_BYTES: usize = 8;

/// Fits 256 checks whose fields all have their maximum length.
pub const MAX_REQUEST_BYTES: usize = 6 << 18;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("the connection was closed")]
    Closed,
    #[error("the message is truncated: the connection was closed")]
    Truncated,
    #[error("timed out before a complete message arrived")]
    TimedOut,
    #[error("malformed message")]
    Malformed,
    #[error(
        "protocol version mismatch (peer: {0}, this program: {PROTOCOL_VERSION}); restart zipfd \
         after an upgrade"
    )]
    VersionMismatch(u8),
    #[error("the message size, {size} bytes, exceeds the limit of {max_size}")]
    Oversized { size: usize, max_size: usize },
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for FrameError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Self::Closed,
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::TimedOut,
            _ => Self::Io(error),
        }
    }
}

/// Writes `message` as one frame. Fails on an I/O error, or if the body exceeds 4 GiB.
pub fn write_frame(mut stream: impl Write, message: &impl Serialize) -> Result<(), FrameError> {
    // The buffer is allocated at its final size: a reallocation would leave a copy of a password.
    let size = postcard::serialized_size(message).map_err(|_| FrameError::Malformed)?;
    let length = u32::try_from(size)
        .map_err(|_| FrameError::Oversized { size, max_size: u32::MAX as usize })?;
    let mut frame = Zeroizing::new(vec![0; HEADER_BYTES + size]);
    frame[..3].copy_from_slice(&MAGIC);
    frame[3] = PROTOCOL_VERSION;
    frame[4..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    postcard::to_slice(message, &mut frame[HEADER_BYTES..]).map_err(|_| FrameError::Malformed)?;
    Ok(stream.write_all(&frame)?)
}

/// Reads one frame. Fails before allocating if its body exceeds `max_size` bytes.
pub fn read_frame<T: DeserializeOwned>(
    mut stream: impl Read,
    max_size: usize,
) -> Result<T, FrameError> {
    let mut header = [0; HEADER_BYTES];
    // End of file before the first byte is a normal close, not a truncated frame.
    stream.read_exact(&mut header[..1]).map_err(|error| match error.into() {
        FrameError::Truncated => FrameError::Closed,
        other => other,
    })?;
    stream.read_exact(&mut header[1..])?;
    let [magic @ .., version, _, _, _, _] = header;
    let size = u32::from_le_bytes(header.as_chunks().0[1]) as usize;
    if magic != MAGIC {
        return Err(FrameError::Malformed);
    }
    if version != PROTOCOL_VERSION {
        return Err(FrameError::VersionMismatch(version));
    }
    if size > max_size {
        return Err(FrameError::Oversized { size, max_size });
    }
    let mut body = Zeroizing::new(vec![0; size]);
    stream.read_exact(&mut body)?;
    postcard::from_bytes_exact(&body).map_err(|_| FrameError::Malformed)
}
