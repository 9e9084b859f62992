//! Loads a population from a file, or from the daemon's estimate histogram.

use crate::analysis_options::{DatasetOptions, SiteOptions};
use crate::context::Context;
use crate::list_input::{ListOptions, print_notices};
use crate::render::{escape_control_chars, format_plural};
use anyhow::{Context as _, Result, ensure};
use serde::{Serialize, Serializer};
use std::fmt::Display;
use std::path::Path;
use zipf_import::{Frequencies, PasswordCounts, Summary};
use zipf_proto::{GenerationStats, HostStats, Policy, PopularityMode, SketchScope, Threshold};
use zipf_stats::{
    NoiseDistribution, Population, SketchParams, Spectrum, get_default_min_frequency,
};

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Origin {
    File(Summary),
    Site(Box<SiteInfo>),
}

#[derive(Serialize)]
pub struct SiteInfo {
    pub generation: u64,
    /// The other active generation.
    pub other_generation: Option<u64>,
    /// The generation's start date, in the local time zone.
    #[serde(rename = "since")]
    pub start_date: String,
    #[serde(serialize_with = "serialize_display")]
    pub mode: PopularityMode,
    #[serde(serialize_with = "serialize_display")]
    pub threshold: Threshold,
    pub enforce: bool,
    /// The daemon's current limit, over both generations.
    pub limit: u64,
    /// The limit above 10^14 estimated guesses.
    #[serde(skip)]
    pub high_entropy_limit: u64,
    /// Whether the sketch is a fleet's. `host` covers one host even so.
    #[serde(rename = "fleet")]
    pub is_fleet: bool,
    #[serde(skip)]
    pub policy: Policy,
    #[serde(skip)]
    pub host: HostStats,
}

fn serialize_display<S: Serializer>(value: &dyn Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

#[derive(Serialize)]
pub struct Dataset {
    /// The file's name with control characters escaped, or a description such as `this site`.
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(skip)]
    pub population: Population,
    #[serde(skip)]
    pub sketch: SketchParams,
}

impl Dataset {
    /// Reads the list or spectrum at `path`, or queries the daemon if `path` is `None`.
    pub fn from_file_or_site(
        context: &Context,
        path: Option<&Path>,
        options: &DatasetOptions,
    ) -> Result<Self> {
        let Some(path) = path else { return Self::from_site(context, &options.site) };
        let reader = options.list.open_reader(path)?;
        let name = escape_control_chars(reader.get_source_name());
        Self::from_frequencies(name, reader.count_frequencies()?)
    }

    /// Calls `visit` with each distinct password, its count and the user count, unless `path` holds
    /// hashes or a spectrum. Also returns whether it holds passwords.
    pub fn from_file(
        path: &Path,
        options: &ListOptions,
        visit: impl Fn(&[u8], u64, u64) + Sync,
    ) -> Result<(Self, bool)> {
        let reader = options.open_reader(path)?;
        let name = escape_control_chars(reader.get_source_name());
        let has_passwords = reader.require_passwords().is_ok();
        let frequencies =
            if has_passwords { reader.visit_passwords(visit) } else { reader.count_frequencies() };
        Ok((Self::from_frequencies(name, frequencies?)?, has_passwords))
    }

    /// Also returns each password's count. Fails if `path` holds hashes or a spectrum.
    pub fn from_password_list(
        path: &Path,
        options: &ListOptions,
    ) -> Result<(Self, PasswordCounts)> {
        let reader = options.open_reader(path)?;
        reader.require_passwords()?;
        let name = escape_control_chars(reader.get_source_name());
        let counts = reader.count_passwords()?;
        Ok((Self::from_frequencies(name, counts.compute_frequencies())?, counts))
    }

    fn from_frequencies(name: String, Frequencies { rows, summary }: Frequencies) -> Result<Self> {
        print_notices(&name, summary.notices, "--encoding");
        let spectrum = Spectrum::new(rows).with_context(|| name.clone())?;
        Ok(Self {
            name,
            origin: Origin::File(summary),
            sketch: SketchParams::with_initial_noise(spectrum.count_users()),
            population: Population::from_exact_spectrum(spectrum),
        })
    }

    fn from_site(context: &Context, options: &SiteOptions) -> Result<Self> {
        const UNUSABLE_SKETCH: &str = "cannot recover a spectrum: zipfd's sketch is overloaded or \
                                       corrupt; `zipfctl rotate` starts a new generation";
        let scope = if options.use_local_sketch { SketchScope::Host } else { SketchScope::Site };
        let stats = context.create_client()?.get_sketch_stats(scope)?;
        let generation = select_generation(&stats.generations, options.generation)?;
        let noise =
            NoiseDistribution::from_tail(&generation.mean_noise_tail).context(UNUSABLE_SKETCH)?;
        let submission_count =
            u32::try_from(generation.submission_count).context(UNUSABLE_SKETCH)?;
        let start_time = jiff::Timestamp::from_second(generation.start_time)?;
        let mut numbers = stats.generations.iter().map(|generation| generation.number);
        let site = SiteInfo {
            generation: generation.number,
            other_generation: numbers.find(|&number| number != generation.number),
            start_date: start_time
                .to_zoned_datetime(jiff::tz::TimeZone::system())
                .date()
                .to_string(),
            mode: stats.policy.mode,
            threshold: stats.policy.threshold,
            enforce: stats.policy.enforce,
            limit: stats.sketch.limit,
            high_entropy_limit: stats.sketch.compute_high_entropy_limit(),
            is_fleet: stats.is_fleet,
            policy: stats.policy,
            host: stats.host,
        };
        let name = match (stats.is_fleet, options.use_local_sketch) {
            (true, _) => "the fleet",
            (false, true) => "this host",
            (false, false) => "this site",
        };
        let histogram = &generation.estimate_histogram;
        Ok(Self {
            name: name.into(),
            origin: Origin::Site(Box::new(site)),
            population: Population::from_histogram(histogram, &noise, submission_count),
            sketch: SketchParams {
                noise_floor: stats.sketch.noise_floor,
                accepted_count: generation.accepted_count,
                noise,
            },
        })
    }

    pub fn get_spectrum(&self) -> &Spectrum {
        self.population.get_spectrum()
    }

    pub fn count_users(&self) -> u64 {
        self.get_spectrum().count_users()
    }

    /// Returns `None` for a file.
    pub fn get_site(&self) -> Option<&SiteInfo> {
        match &self.origin {
            Origin::Site(site) => Some(site),
            Origin::File(_) => None,
        }
    }

    /// Fails if the spectrum is empty or mostly noise. For commands that treat it as exact.
    pub fn require_reliable_spectrum(&self) -> Result<()> {
        let (name, user_count) = (&self.name, self.count_users());
        ensure!(user_count > 0, "{name} has no passwords");
        let min_frequency = get_default_min_frequency(user_count);
        ensure!(
            self.population.is_exact() || self.population.fit_line(min_frequency).is_some(),
            "{name} has too few repeated passwords in {} to separate its spectrum from the \
             sketch's noise; `zipfctl report` shows the available estimates",
            format_plural(user_count, "submission")
        );
        Ok(())
    }
}

/// Returns the generation numbered `requested`, or by default the one with the most submissions.
fn select_generation(
    generations: &[GenerationStats],
    requested: Option<u64>,
) -> Result<&GenerationStats> {
    generations
        .iter()
        .filter(|generation| requested.is_none_or(|number| number == generation.number))
        .max_by_key(|generation| generation.submission_count)
        .with_context(|| {
            let numbers = generations.iter().map(|generation| generation.number.to_string());
            let numbers = Vec::from_iter(numbers).join(" and ");
            format!("--generation: no such generation (active: {numbers})")
        })
}
