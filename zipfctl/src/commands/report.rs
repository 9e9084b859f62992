//! `zipfctl report`

use crate::analysis_options::{AnalysisOptions, build_count_parser};
use crate::context::Context;
use crate::dataset::Dataset;
use crate::overwrite_guard::ensure_replaceable;
use crate::render::{print_warning, run_with_spinner};
use crate::report::{
    ListProjection, PasswordDetails, PasswordSampler, PolicyAnalysis, ReportData,
    measure_site_impact, render_html, render_text,
};
use anyhow::{Context as _, Result};
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use zipf_config::Config;
use zipf_lists::ListSet;
use zipf_proto::Threshold;
use zipf_stats::{GoodnessOfFit, ReferenceMetrics};

/// The three thresholds of Wang et al., appendix B, and the one that they recommend for large sites.
const DEFAULT_THRESHOLD_DENOMINATORS: [u64; 4] = [1024, 10_000, 16_384, 1_000_000];

/// Report what the policy refuses, and the password distribution, for this site or a file
#[derive(clap::Args)]
pub struct Args {
    /// A password list or a spectrum, or - for standard input [default: this site]
    #[arg(conflicts_with = "site_options")]
    file: Option<PathBuf>,
    /// Show the impact of threshold T; repeatable [default: 1/1024, 1/10000, 1/16384, 1e-6]
    #[arg(long = "threshold", value_name = "T")]
    thresholds: Vec<Threshold>,
    /// Also write a self-contained HTML report to OUT, which must be new or an earlier report
    #[arg(long = "html", value_name = "OUT")]
    html_path: Option<PathBuf>,
    /// Add guesswork, entropy and other estimates of the exponent s
    #[arg(long)]
    metrics: bool,
    /// Add two goodness-of-fit tests of Zipf's law
    #[arg(long = "goodness", requires = "file")]
    goodness_of_fit: bool,
    /// Add the distribution of a list's password lengths and character patterns
    #[arg(long, requires = "file")]
    composition: bool,
    /// Print a list's N most frequent passwords in plain text
    #[arg(long = "top", value_name = "N", requires = "file", value_parser = build_count_parser())]
    top_count: Option<u64>,
    #[command(flatten)]
    options: AnalysisOptions,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(path) = &args.html_path {
        ensure_replaceable(path, "an earlier report", &[b"<!doctype html>"])?;
    }
    let (dataset, details, sampler) = load_input(&args, context)?;
    let thresholds = select_thresholds(args.thresholds, &dataset);
    let analysis = match dataset.get_site() {
        Some(site) => {
            PolicyAnalysis::new(site.policy.clone(), measure_site_impact(&site.host, &site.policy))
        }
        None => analyze_file(context, &dataset, sampler, &thresholds, args.options.seed.value),
    };
    let mut data =
        ReportData::new(dataset, args.options.min_frequency, &thresholds, details, analysis);
    let spectrum = data.dataset.get_spectrum();
    if args.metrics && data.stats.metrics.is_some() {
        data.reference_metrics = ReferenceMetrics::new(spectrum);
    }
    if args.goodness_of_fit {
        let fit = data.stats.zipf_fit.as_ref();
        data.goodness_of_fit = Some(run_with_spinner("Testing the fit", || {
            GoodnessOfFit::new(spectrum, fit, args.options.seed.value)
        }));
    }
    if let Some(path) = &args.html_path {
        fs::write(path, render_html(&data)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    context.print_output(&data, || render_text(&data, args.metrics))?;
    Ok(ExitCode::SUCCESS)
}

/// Also returns a sample, if the input has passwords. Retains all passwords in memory only if an
/// option needs them.
fn load_input(
    args: &Args,
    context: &Context,
) -> Result<(Dataset, PasswordDetails, Option<PasswordSampler>)> {
    let options = &args.options.dataset;
    let Some(path) = &args.file else {
        return Ok((
            Dataset::from_file_or_site(context, None, options)?,
            PasswordDetails::default(),
            None,
        ));
    };
    let sampler = PasswordSampler::new(args.options.seed.value);
    if args.composition || args.top_count.is_some() {
        let (dataset, counts) = Dataset::from_password_list(path, &options.list)?;
        for (password, frequency) in counts.iter() {
            sampler.add_password(password, frequency, counts.summary.user_count);
        }
        let details = run_with_spinner("Analyzing", || {
            PasswordDetails::new(&counts, args.composition, args.top_count)
        });
        return Ok((dataset, details, Some(sampler)));
    }
    let (dataset, has_passwords) =
        Dataset::from_file(path, &options.list, |password, frequency, user_count| {
            sampler.add_password(password, frequency, user_count);
        })?;
    Ok((dataset, PasswordDetails::default(), has_passwords.then_some(sampler)))
}

/// An unusable configuration or list is only a warning, because the rest of the report needs neither.
fn analyze_file(
    context: &Context,
    dataset: &Dataset,
    sampler: Option<PasswordSampler>,
    thresholds: &[Threshold],
    seed: u64,
) -> PolicyAnalysis {
    let omit_impact = |policy, error: anyhow::Error| {
        print_warning(&format!("{error:#}"));
        PolicyAnalysis::without_impact(policy, "the configuration or a list is unusable".into())
    };
    let config = match context.load_config() {
        Ok(config) => config,
        Err(error) => return omit_impact(Config::default().policy, error),
    };
    let Some(sampler) = sampler else {
        let reason = "a spectrum or a hash list has no passwords to evaluate";
        return PolicyAnalysis::without_impact(config.policy, reason.into());
    };
    let mut lists = ListSet::open(&config.paths.get_list_directory());
    let are_lists_omitted = match lists.get_errors().into_iter().next() {
        Some(error) if !error.is_permission_denied() => {
            return omit_impact(config.policy, error.into());
        }
        error => error.is_some(),
    };
    if are_lists_omitted {
        lists = ListSet::default();
    }
    let impact = run_with_spinner("Evaluating rules", || {
        ListProjection::new(sampler, dataset.get_spectrum(), &config.policy, &lists, seed)
            .map(|projection| projection.project_impact(&config.policy, thresholds))
    });
    match impact {
        Ok(impact) => {
            PolicyAnalysis { are_lists_omitted, ..PolicyAnalysis::new(config.policy, impact) }
        }
        Err(error) => omit_impact(config.policy, error.into()),
    }
}

/// Returns the requested thresholds, or the defaults and the site's own, in descending order.
fn select_thresholds(mut thresholds: Vec<Threshold>, dataset: &Dataset) -> Vec<Threshold> {
    if thresholds.is_empty() {
        thresholds.extend(DEFAULT_THRESHOLD_DENOMINATORS.map(Threshold::from_denominator));
        thresholds.extend(dataset.get_site().map(|site| site.threshold));
    }
    thresholds.sort_unstable_by(|a, b| b.to_f64().total_cmp(&a.to_f64()));
    thresholds.dedup();
    thresholds
}
