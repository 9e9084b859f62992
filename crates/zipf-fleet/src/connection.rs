//! A blocking connection to the server that accepts writes, with a timeout on every operation.

use crate::database_url::DatabaseUrl;
use crate::error::{FleetError, describe_error};
use crate::tls::build_tls_config;
use std::mem::DropGuard;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;

/// Allows for name resolution, TLS and SCRAM over a slow link.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Closing waits for no response, so it takes longer only while a call is unanswered.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(10);

pub(crate) struct Connection {
    /// `None` only while the connection is dropped.
    client: Option<Client>,
    driver: JoinHandle<Result<(), tokio_postgres::Error>>,
    runtime: DropGuard<Runtime, fn(Runtime)>,
}

impl Connection {
    /// Tries all servers concurrently, so that one that hangs does not delay the others. Fails
    /// with every server's error if none accepts writes.
    pub fn connect_primary(url: &DatabaseUrl) -> Result<Self, FleetError> {
        let tls = MakeRustlsConnect::new(build_tls_config(url)?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // The default drop would wait for a name resolution that is still blocked.
        let runtime = DropGuard::new(runtime, Runtime::shutdown_background as fn(Runtime));
        let (client, driver) = run_future_with_timeout(&runtime, CONNECT_TIMEOUT, async {
            let mut attempts = JoinSet::new();
            for server in &url.servers {
                let (server, tls) = (server.clone(), tls.clone());
                attempts.spawn(async move { server.connect(tls).await });
            }
            let mut error_messages = Vec::new();
            while let Some(Ok(attempt)) = attempts.join_next().await {
                match attempt {
                    Ok((client, driver)) => {
                        return Ok((client, tokio::spawn(driver)));
                    }
                    Err(error) => error_messages.push(describe_error(&error)),
                }
            }
            error_messages.sort();
            Err(FleetError::Unreachable(error_messages.join("; ")))
        })?;
        Ok(Self { client: Some(client), driver, runtime })
    }

    /// Returns the result of `operation`, or `TimedOut`.
    pub fn run_operation<T>(
        &mut self,
        timeout: Duration,
        operation: impl AsyncFnOnce(&mut Client) -> Result<T, FleetError>,
    ) -> Result<T, FleetError> {
        run_future_with_timeout(
            &self.runtime,
            timeout,
            operation(self.client.as_mut().expect("only `drop` takes the client")),
        )
    }
}

impl Drop for Connection {
    /// Ends the session in order. Otherwise the server would log an error for each connection.
    fn drop(&mut self) {
        self.client = None;
        let _ = run_future_with_timeout(&self.runtime, CLOSE_TIMEOUT, async {
            Ok((&mut self.driver).await)
        });
    }
}

fn run_future_with_timeout<T>(
    runtime: &Runtime,
    timeout: Duration,
    future: impl Future<Output = Result<T, FleetError>>,
) -> Result<T, FleetError> {
    runtime.block_on(async {
        tokio::time::timeout(timeout, future).await.unwrap_or(Err(FleetError::TimedOut))
    })
}
