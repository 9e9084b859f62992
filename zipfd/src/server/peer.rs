//! Authorizes a connection by the credentials that the kernel reports.

use super::listener::Listener;
use anyhow::Result;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use zipf_proto::ServerErrorKind;

#[derive(Clone, Copy)]
pub struct Peer {
    pub uid: u32,
    /// True for root and the daemon's own user. Any other peer may only submit checks.
    pub is_administrator: bool,
    /// True for an administrator and for `directory_users`, which may also submit resets.
    pub is_trusted: bool,
}

/// Returns the uids of `directory_users`, and logs each name that does not resolve.
pub fn resolve_directory_users(names: &[String]) -> Vec<u32> {
    let resolve_user = |name: &String| {
        let user = nix::unistd::User::from_name(name).ok().flatten();
        let uid = user.map(|user| user.uid.as_raw()).or(name.parse().ok());
        uid.is_none().then(|| log::warn!("directory_users: there is no user {name:?}"));
        uid
    };
    names.iter().filter_map(resolve_user).collect()
}

/// Fails unless the peer is trusted or a member of the socket's group. The socket's mode enforces
/// the same, but is easily loosened by mistake.
pub fn authorize_peer(stream: &UnixStream, listener: &Listener) -> Result<Peer> {
    let credentials = getsockopt(stream, PeerCredentials)?;
    let uid = credentials.uid();
    let is_administrator = uid == 0 || uid == nix::unistd::geteuid().as_raw();
    let is_trusted = is_administrator || listener.directory_uids.contains(&uid);
    let is_member =
        |gid| credentials.gid() == gid || get_supplementary_groups(stream).contains(&gid);
    if !is_trusted && !listener.get_group_id().is_some_and(is_member) {
        let message = format!(
            "uid {uid} is not allowed: only root, directory_users and the socket's group may connect"
        );
        return Err(ServerErrorKind::PermissionDenied.with_message(message).into());
    }
    Ok(Peer { uid, is_administrator, is_trusted })
}

/// Returns the peer's supplementary groups, or none on an error. Unlike an NSS lookup, it cannot
/// block on a directory server.
#[allow(unsafe_code)]
fn get_supplementary_groups(stream: &UnixStream) -> Vec<libc::gid_t> {
    /// From `linux/limits.h`.
    const NGROUPS_MAX: usize = 65_536;
    let mut groups = vec![0; NGROUPS_MAX];
    let mut byte_count = size_of_val(&groups[..]) as libc::socklen_t;
    let (fd, buffer) = (stream.as_raw_fd(), groups.as_mut_ptr().cast());
    // SAFETY: the kernel writes at most `byte_count` bytes to `buffer`, which has that size.
    let status = unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERGROUPS, buffer, &mut byte_count)
    };
    groups.truncate(if status == 0 { byte_count as usize / size_of::<libc::gid_t>() } else { 0 });
    groups
}
