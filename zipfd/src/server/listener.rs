//! The listening socket, which is inherited from systemd or bound here.

use super::peer::resolve_directory_users;
use anyhow::{Context, Result, bail};
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

pub struct Listener {
    pub(super) socket: UnixListener,
    pub(super) path: PathBuf,
    pub(super) directory_uids: Vec<u32>,
    /// False if the socket is inherited, in which case its file is not removed on drop.
    owns_path: bool,
}

/// Returns the socket that systemd passed, if any. It modifies the environment.
pub fn take_inherited_socket() -> Result<Option<UnixListener>> {
    listenfd::ListenFd::from_env().take_unix_listener(0).context("invalid socket from systemd")
}

impl Listener {
    /// Uses `inherited_socket`, or else binds `path`. Fails if another daemon listens there.
    pub fn new(
        inherited_socket: Option<UnixListener>,
        path: &Path,
        directory_users: &[String],
    ) -> Result<Self> {
        let owns_path = inherited_socket.is_none();
        let socket = match inherited_socket {
            Some(socket) => socket,
            None => {
                bind_socket(path).with_context(|| format!("cannot listen on {}", path.display()))?
            }
        };
        socket.set_nonblocking(true)?;
        let path = socket.local_addr()?.as_pathname().unwrap_or(path).to_owned();
        Ok(Self {
            socket,
            path,
            directory_uids: resolve_directory_users(directory_users),
            owns_path,
        })
    }

    /// Returns the group of the socket's file, or `None` if the file is gone.
    pub(super) fn get_group_id(&self) -> Option<u32> {
        fs::metadata(&self.path).ok().map(|metadata| metadata.gid())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.owns_path {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn bind_socket(path: &Path) -> Result<UnixListener> {
    let directory = zipf_fs::get_parent_directory(path);
    if !directory.exists() {
        fs::create_dir_all(directory)?;
        fs::set_permissions(directory, Permissions::from_mode(0o755))?;
    }
    if let Ok(metadata) = fs::symlink_metadata(path) {
        if !metadata.file_type().is_socket() {
            bail!("the path exists and is not a socket");
        }
        match UnixStream::connect(path) {
            Ok(_) => bail!("another zipfd is listening there: stop it first"),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
            Err(error) => return Err(error.into()),
        }
    }
    let socket = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o660))?;
    Ok(socket)
}
