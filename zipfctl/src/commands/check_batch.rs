//! `zipfctl check --batch`: evaluates `account:password` lines in order.

use crate::input::{SERVICE_NAME, trim_line_ending};
use crate::render::verdict::{build_check_json, format_verdict};
use anyhow::{Context as _, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use zeroize::Zeroizing;
use zipf_client::Client;
use zipf_proto::{
    ChangeKind, CheckRequest, MAX_BATCH_SIZE, MAX_NAME_BYTES, MAX_PASSWORD_BYTES, Password, Verdict,
};

/// Suffices to detect an overlong name or password. The rest of a longer line is skipped.
const MAX_LINE_BYTES: usize = MAX_NAME_BYTES + MAX_PASSWORD_BYTES + 8;

/// The input of one request. The rest of `MAX_REQUEST_BYTES` allows for the other fields.
const MAX_BATCH_BYTES: usize = zipf_proto::MAX_REQUEST_BYTES / 4;

/// The batch size doubles after a faster request and halves after a slower one, which keeps
/// requests far below the client's timeout.
const TARGET_REQUEST_DURATION: Duration = Duration::from_secs(1);

/// At the default hash parameters, this many checks take under a second on one core.
const INITIAL_BATCH_SIZE: usize = 16;

/// The account of a preview that names none. It has no letters, so it matches no password.
const ANONYMOUS_ACCOUNT: &[u8] = b"-";

/// What all the checks of one run share.
#[derive(Clone, Copy)]
pub struct CheckTemplate<'a> {
    pub kind: ChangeKind,
    pub realm: &'a [u8],
}

impl CheckTemplate<'_> {
    pub fn build_check(self, account: &[u8], password: Password) -> CheckRequest {
        let is_anonymous = account.is_empty() && self.kind == ChangeKind::Preview;
        let account = if is_anonymous { ANONYMOUS_ACCOUNT } else { account };
        CheckRequest::new(account, SERVICE_NAME, self.kind, password).with_realm(self.realm)
    }
}

/// Prints one verdict for each line. Fails at the first invalid line, after printing the verdicts
/// of those before it.
pub fn run_batch(client: &Client, template: CheckTemplate<'_>, is_json: bool) -> Result<ExitCode> {
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(io::stdin());
    let mut reader =
        CheckReader { input: BufReader::with_capacity(1 << 16, decoder), line_number: 0, template };
    let format_line =
        |verdict: &Verdict| if is_json { build_check_json(verdict).to_string() } else { format_verdict(verdict) } + "\n";
    let mut batch_size = INITIAL_BATCH_SIZE;
    loop {
        let mut checks = Vec::new();
        let read_result = reader.read_checks(&mut checks, batch_size);
        if !checks.is_empty() {
            let start_time = Instant::now();
            let verdicts = client.check_batch(checks)?;
            let is_fast = start_time.elapsed() < TARGET_REQUEST_DURATION;
            batch_size =
                if is_fast { (2 * batch_size).min(MAX_BATCH_SIZE) } else { batch_size.div_ceil(2) };
            io::stdout()
                .write_all(String::from_iter(verdicts.iter().map(format_line)).as_bytes())?;
        }
        if !read_result? {
            return Ok(ExitCode::SUCCESS);
        }
    }
}

struct CheckReader<'a, R> {
    input: BufReader<R>,
    line_number: u64,
    template: CheckTemplate<'a>,
}

impl<R: Read> CheckReader<'_, R> {
    /// Whether a whole line is buffered, or standard input has more bytes.
    fn has_pending_input(&self) -> bool {
        self.input.buffer().contains(&b'\n')
            || poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
                == Ok(1)
    }

    /// Appends at most `max_count` checks, and returns false at the end of the input. It blocks
    /// only for the first, so a program can write one line and then read its verdict.
    fn read_checks(&mut self, checks: &mut Vec<CheckRequest>, max_count: usize) -> Result<bool> {
        let mut line = Zeroizing::new(Vec::with_capacity(MAX_LINE_BYTES));
        let mut byte_count = 0;
        while checks.is_empty()
            || (checks.len() < max_count
                && byte_count < MAX_BATCH_BYTES
                && self.has_pending_input())
        {
            line.clear();
            let length =
                self.input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)?;
            if length == 0 {
                return Ok(false);
            }
            (self.line_number, byte_count) = (self.line_number + 1, byte_count + length);
            let check = parse_line(trim_line_ending(&line), self.template);
            checks.extend(check.with_context(|| format!("line {}", self.line_number))?);
            if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
            }
        }
        Ok(true)
    }
}

/// Returns `None` for a blank line.
fn parse_line(line: &[u8], template: CheckTemplate<'_>) -> Result<Option<CheckRequest>> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let mut fields = line.splitn(2, |&byte| byte == b':');
    let (account, password) = (fields.next().unwrap_or_default(), fields.next());
    let check = template.build_check(account, Password::new(password.unwrap_or_default()));
    // An overlong name is reported first, because the truncated line may lack its colon.
    check.validate_account()?;
    password.context("no colon; expected account:password")?;
    Ok(Some(check))
}
