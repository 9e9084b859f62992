//! `zipfctl simulate`

mod data;
mod text;

use crate::analysis_options::{AnalysisOptions, DEFAULT_MAX_REFUSAL_RATE};
use crate::context::Context;
use crate::dataset::Dataset;
use crate::render::{create_progress_counter, format_count, format_plural};
use anyhow::{Context as _, Result, ensure};
use data::{FitBiasData, SimulationData, SweepData};
use std::path::PathBuf;
use std::process::ExitCode;
use zipf_proto::{CAPACITY_RANGE, Policy, PopularityMode, Threshold};
use zipf_simulation::{
    FitBias, MAX_SIMULATED_USERS, PasswordSampler, SimulatedPolicy, SimulationParams,
    build_sweep_policies, recommend_policy,
};
use zipf_sketch::PopularityPolicy;
use zipf_stats::{Spectrum, get_default_min_frequency, map_in_parallel};

/// Well below the limit of `Spectrum::from_zipf`, which gives each password at least one user.
const MAX_ZIPF_PASSWORD_COUNT: u64 = 1_000_000_000_000;

#[derive(Clone, Copy, clap::ValueEnum)]
enum PolicyName {
    /// No policy: every first password is accepted
    #[value(name = "free")]
    Unrestricted,
    /// zipfd's threshold mode
    Threshold,
    /// zipfd's Metropolis mode
    Metropolis,
    /// Malone and Maher's scheme, on exact counts
    MetropolisExact,
}

/// Simulate users under a popularity policy, or find the best policy
#[derive(clap::Args)]
pub struct Args {
    /// The list or spectrum to sample passwords from, or - for standard input [default: this site]
    #[arg(conflicts_with_all = ["site_options", "zipf"])]
    file: Option<PathBuf>,
    /// Sample from N passwords that follow Zipf's law with exponent S
    #[arg(long, value_name = "N,S", value_parser = parse_zipf_params, conflicts_with = "site_options")]
    zipf: Option<(u64, f64)>,
    /// The number of simulated users [default: as many as the file or the site has]
    #[arg(long = "users", value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SIMULATED_USERS))]
    user_count: Option<u64>,
    /// The policy [default: the configured mode]
    #[arg(long, conflicts_with_all = ["sweep", "measure_fit_bias"])]
    mode: Option<PolicyName>,
    /// The threshold [default: as configured]
    #[arg(long, value_name = "T")]
    threshold: Option<Threshold>,
    /// The capacity of the sketch's first generation, in submissions [default: as configured]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(CAPACITY_RANGE))]
    capacity: Option<u64>,
    /// Simulate a range of policies, and recommend the strictest within --max-asked
    #[arg(long)]
    sweep: bool,
    /// The maximum fraction of users who are refused and prompted again, such as 0.05 or 5%
    #[arg(long = "max-asked", value_name = "FRACTION", requires = "sweep", value_parser = parse_fraction, default_value_t = DEFAULT_MAX_REFUSAL_RATE)]
    max_refusal_rate: f64,
    /// Apply no policy, and measure the bias of the Zipf fit on 1,000 samples of --zipf
    #[arg(long = "refit", requires = "zipf", conflicts_with = "sweep")]
    measure_fit_bias: bool,
    /// Treat each draw of a password that occurs once in the file as a new password, as for a site
    #[arg(long, requires = "file")]
    open_ended: bool,
    #[command(flatten)]
    options: AnalysisOptions,
}

fn parse_zipf_params(text: &str) -> Result<(u64, f64), &'static str> {
    if let Some((n, s)) = text.split_once(',')
        && let (Ok(n @ 1..=MAX_ZIPF_PASSWORD_COUNT), Ok(s @ 0.0..=10.0)) =
            (n.trim().parse(), s.trim().parse())
    {
        return Ok((n, s));
    }
    Err("expected N,S such as 1000,0.9, with N from 1 to 10^12 and S from 0 to 10")
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    let (number, divisor) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    match number.trim().parse().map(|number: f64| number / divisor) {
        Ok(fraction @ 0.0..=1.0) => Ok(fraction),
        _ => Err("expected a fraction such as 0.05 or 5%"),
    }
}

struct SimulatedPopulation {
    sampler: PasswordSampler,
    user_count: u64,
    description: String,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.zipf {
        Some(zipf) if args.measure_fit_bias => print_fit_bias(&args, zipf, context)?,
        _ => print_simulations(&args, context)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_fit_bias(args: &Args, (password_count, s): (u64, f64), context: &Context) -> Result<()> {
    let user_count = args.user_count.context("--zipf requires --users")?;
    let rows = FitBias::compute_table(
        &Spectrum::from_zipf(password_count, s),
        user_count,
        args.options.seed.value,
        &create_progress_counter("Sampling", FitBias::SAMPLE_COUNT),
    );
    context.print_output(&FitBiasData { rows: &rows }, || {
        text::render_fit_bias(password_count, s, user_count, &rows)
    })
}

fn print_simulations(args: &Args, context: &Context) -> Result<()> {
    let config = context.load_config()?;
    let SimulatedPopulation { sampler, user_count, description } = load_population(args, context)?;
    let params = SimulationParams {
        sampler: &sampler,
        user_count,
        capacity: args.capacity.unwrap_or(config.storage.capacity),
        min_frequency: args.options.min_frequency.unwrap_or(get_default_min_frequency(user_count)),
        seed: args.options.seed.value,
    };
    let policies = select_policies(args, &config.policy, user_count);
    let on_progress = create_progress_counter("Simulating", user_count * policies.len() as u64);
    let results = map_in_parallel(policies.len() as u64, &|index| {
        let policy = policies[index as usize];
        (policy, params.simulate_policy(policy, &on_progress))
    });
    // Clears the progress bar.
    drop(on_progress);

    let simulations = Vec::from_iter(results.iter().map(SimulationData::new));
    if !args.sweep {
        let simulation = &simulations[0];
        return context
            .print_output(simulation, || text::render_simulation(&description, simulation));
    }
    let data = SweepData {
        max_refusal_rate: args.max_refusal_rate,
        recommended: recommend_policy(&results, args.max_refusal_rate).map(SimulationData::new),
        simulations,
    };
    context.print_output(&data, || text::render_sweep(&description, &data))
}

fn select_policies(args: &Args, configured: &Policy, user_count: u64) -> Vec<SimulatedPolicy> {
    let threshold = args.threshold.unwrap_or(configured.threshold);
    if args.sweep {
        return build_sweep_policies(user_count, threshold);
    }
    let build_policy = |mode| SimulatedPolicy::Daemon(PopularityPolicy { mode, threshold });
    vec![match args.mode {
        None => build_policy(configured.mode),
        Some(PolicyName::Unrestricted) => SimulatedPolicy::Unrestricted,
        Some(PolicyName::Threshold) => build_policy(PopularityMode::Threshold),
        Some(PolicyName::Metropolis) => build_policy(PopularityMode::Metropolis),
        Some(PolicyName::MetropolisExact) => SimulatedPolicy::MetropolisExact,
    }]
}

fn load_population(args: &Args, context: &Context) -> Result<SimulatedPopulation> {
    let build_population = |spectrum, is_open_ended, user_count, source: String| {
        Ok(SimulatedPopulation {
            sampler: PasswordSampler::new(spectrum, is_open_ended).context("no passwords")?,
            user_count,
            description: format!("{} sampled from {source}", format_plural(user_count, "user")),
        })
    };
    if let Some((password_count, s)) = args.zipf {
        let user_count = args.user_count.context("--zipf requires --users")?;
        let source = format!("Zipf's law with N = {} and s = {s}.", format_count(password_count));
        return build_population(Spectrum::from_zipf(password_count, s), false, user_count, source);
    }
    let dataset = Dataset::from_file_or_site(context, args.file.as_deref(), &args.options.dataset)?;
    dataset.require_reliable_spectrum()?;
    let user_count = args.user_count.unwrap_or(dataset.count_users());
    ensure!(
        user_count <= MAX_SIMULATED_USERS,
        "cannot simulate {} users (maximum: {}); specify --users",
        format_count(user_count),
        format_count(MAX_SIMULATED_USERS)
    );
    let is_open_ended = args.open_ended || dataset.get_site().is_some();
    let mut source = format!("{}.", dataset.name);
    if !is_open_ended && user_count > dataset.count_users() / 10 {
        source += " A sample this large repeats the list's rare passwords, which overstates the \
                   refusals; --open-ended corrects for that.";
    }
    build_population(dataset.get_spectrum().clone(), is_open_ended, user_count, source)
}
