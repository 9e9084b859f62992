//! What the Samba and Heimdal front ends share: the request to the daemon, and the fallback.

use crate::context::Context;
use crate::input::read_secret_input;
use crate::offline::{AccountInfo, OfflineEvaluator};
use anyhow::{Context as _, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use std::io;
use std::time::Duration;
use zeroize::Zeroizing;
use zipf_client::{Client, ErrorAction, select_error_action};
use zipf_config::Config;
use zipf_lists::{ListError, ListSet};
use zipf_proto::{CheckRequest, OnError, Verdict};

/// Half of the 10 seconds that Samba allows its script, which leaves time for the fallback.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct FallbackOptions {
    // A front end does not say whether a change is voluntary. Refusing would lock out the owner of
    // an expired password, and accepting would admit any password, so the default does neither.
    /// What to do when the daemon returns no verdict
    #[arg(long, default_value = "rules", value_name = "ACTION", value_parser = build_on_error_parser())]
    on_error: OnError,
}

fn build_on_error_parser() -> impl TypedValueParser<Value = OnError> {
    let values = [
        PossibleValue::new("rules").help("Evaluate the stateless rules and the lists"),
        PossibleValue::new("allow").help("Accept the password"),
        PossibleValue::new("deny").help("Refuse the password"),
    ];
    PossibleValuesParser::new(values).try_map(|name| name.parse::<OnError>())
}

/// Returns at most `max_length` bytes of standard input, and discards the rest: the front end
/// could report a broken pipe instead of the reason.
pub fn read_request(max_length: usize) -> Result<Zeroizing<Vec<u8>>> {
    let bytes = read_secret_input(max_length)?;
    io::copy(&mut io::stdin(), &mut io::sink()).context("cannot read the password")?;
    Ok(bytes)
}

/// Returns the daemon's verdict, or else the one that `options` selects, in which case it passes
/// the cause to `log_warning`. Fails if the password must be refused without a verdict.
pub fn check_external_password(
    check: &CheckRequest,
    options: &FallbackOptions,
    context: &Context,
    log_warning: fn(&str),
) -> Result<Verdict> {
    check.validate_account()?;
    let warn = |outcome: &str, cause: &dyn std::fmt::Display| {
        log_warning(&format!(
            "the password of \"{}\" is {outcome}: {cause}",
            check.account.escape_ascii()
        ));
    };
    let (config, config_error) = match context.load_valid_settings() {
        Err(error) if options.on_error == OnError::Allow => {
            warn("accepted unchecked", &error);
            return Ok(Verdict::Accept);
        }
        result => result?,
    };
    config_error.iter().for_each(|error| log_warning(&format!("using default values: {error}")));
    let error =
        match Client::new(&config.paths.socket, REQUEST_TIMEOUT).check_password(check.clone()) {
            Ok(verdict) => return Ok(verdict),
            Err(error) => error,
        };
    match select_error_action(options.on_error, check.kind, &error) {
        ErrorAction::Refuse => Err(error.into()),
        ErrorAction::EvaluateRules if config.policy.enforce => {
            let evaluator = OfflineEvaluator::new(&config.policy, open_readable_lists(&config)?);
            let owner =
                AccountInfo { account: &check.account, real_name: &check.real_name, index: 0 };
            let (verdict, list_error) =
                evaluator.evaluate_with_usable_lists(check.password.as_bytes(), owner);
            warn("evaluated without its popularity", &error);
            if let Some(list_error) = list_error {
                warn("evaluated without a list", &list_error);
            }
            Ok(verdict)
        }
        ErrorAction::Accept | ErrorAction::EvaluateRules => {
            warn("accepted unchecked", &error);
            Ok(Verdict::Accept)
        }
    }
}

/// Fails if this process is denied access to the lists. `status` reports a corrupt or missing
/// list, so the check continues without one; nothing would report a permission error.
fn open_readable_lists(config: &Config) -> Result<ListSet> {
    let lists = ListSet::open(&config.paths.get_list_directory());
    match lists.get_errors().into_iter().find(ListError::is_permission_denied) {
        Some(error) => Err(error.into()),
        None => Ok(lists),
    }
}
