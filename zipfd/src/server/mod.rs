//! The socket, its peers, and the dispatch of their requests.

mod connection;
mod handler;
mod listener;
mod peer;

pub use connection::{create_signal_fd, serve_connections};
pub use handler::RequestHandler;
pub use listener::{Listener, take_inherited_socket};
