//! A TCP proxy between a daemon and its private database, which injects network faults.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum FaultMode {
    #[default]
    Healthy,
    /// Forwards nothing, and loses nothing.
    Stall,
    /// Forwards requests, and closes the connection instead of forwarding a response.
    DropResponses,
}

#[derive(Default)]
struct SharedState {
    fault_mode: Mutex<FaultMode>,
    request_count: AtomicU64,
}

pub struct Proxy {
    port: u16,
    target_port: u16,
    state: Arc<SharedState>,
}

impl Proxy {
    /// Listens on a free loopback port, and forwards to `target_port` on the loopback.
    pub fn new(target_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("no free port");
        let port = listener.local_addr().expect("the socket is bound").port();
        let proxy = Self { port, target_port, state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target_port)) else { continue };
                let (client, server) = (Arc::new(client), Arc::new(server));
                for (source, destination, is_response) in
                    [(client.clone(), server.clone(), false), (server, client, true)]
                {
                    let state = state.clone();
                    thread::spawn(move || {
                        forward_stream(&source, &destination, is_response, &state)
                    });
                }
            }
        });
        proxy
    }

    /// Returns `url` with the target's port replaced by the proxy's.
    pub fn rewrite_url(&self, url: &str) -> String {
        url.replace(&format!(":{}/", self.target_port), &format!(":{}/", self.port))
    }

    pub fn set_fault_mode(&self, fault_mode: FaultMode) {
        *self.state.fault_mode.lock().expect("poisoned") = fault_mode;
    }

    /// Returns the number of reads from clients that returned data.
    pub fn get_request_count(&self) -> u64 {
        self.state.request_count.load(SeqCst)
    }
}

fn forward_stream(
    mut source: &TcpStream,
    mut destination: &TcpStream,
    is_response: bool,
    state: &SharedState,
) {
    let get_fault_mode = || *state.fault_mode.lock().expect("poisoned");
    let mut buffer = [0; 1 << 16];
    let _ = destination.set_nodelay(true);
    while let Ok(length @ 1..) = source.read(&mut buffer) {
        state.request_count.fetch_add(u64::from(!is_response), SeqCst);
        while get_fault_mode() == FaultMode::Stall {
            thread::sleep(Duration::from_millis(5));
        }
        let is_dropped = is_response && get_fault_mode() == FaultMode::DropResponses;
        if is_dropped || destination.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = destination.shutdown(Shutdown::Both);
}
