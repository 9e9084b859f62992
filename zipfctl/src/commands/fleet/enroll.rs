//! `zipfctl fleet enroll`.

use super::OwnerOptions;
use super::bundle::{Bundle, FORMAT_VERSION};
use super::key_directory::{read_optional_file, write_secret_file};
use super::publisher::Publisher;
use crate::context::Context;
use crate::render::escape_control_chars;
use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use std::io;
use std::path::{Path, PathBuf};
use zeroize::Zeroizing;
use zipf_fleet::{
    DatabaseUrl, Enrollment, EnrollmentOptions, FleetAdmin, SketchIdentity, TlsFiles,
};
use zipf_store::SiteKey;

/// Create a host's role, and write its bundle or print its fleet_url
///
/// Repeating it gives the same credentials, and does not disconnect the host.
#[derive(clap::Args)]
pub struct Args {
    /// A unique name for the host
    host: String,
    /// Write everything that `zipfctl fleet join` needs to FILE, which contains secrets
    #[arg(long, value_name = "FILE", conflicts_with_all = ["password_file", "is_pooler"])]
    bundle: Option<PathBuf>,
    /// The maximum number of passwords that the host may submit in an hour [default: 3600]
    #[arg(long = "per-hour", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=3_600_000_000))]
    hourly_allowance: Option<u32>,
    /// The URL at which the host reaches the database or its pooler [default: --url]
    #[arg(long, value_name = "URL")]
    host_url: Option<String>,
    /// Include the host's client certificate in the bundle
    #[arg(long, value_name = "FILE", requires_all = ["bundle", "sslkey"])]
    sslcert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "sslcert")]
    sslkey: Option<PathBuf>,
    /// A copy of the fleet's site.key, if neither the key directory nor this machine has it
    #[arg(long, value_name = "FILE", requires = "bundle")]
    site_key: Option<PathBuf>,
    /// Write the role's password to FILE, for fleet_password_file, and omit it from the URL
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Replace the password of an enrolled host
    #[arg(long = "new-password")]
    needs_new_password: bool,
    /// Create the role of a connection pooler, which relays hosts' calls
    #[arg(long = "pooler")]
    is_pooler: bool,
}

pub fn run(args: &Args, owner: &OwnerOptions, context: &Context) -> Result<()> {
    let host_url = args
        .host_url
        .as_ref()
        .map_or_else(|| owner.parse_url(), |url| Ok(DatabaseUrl::parse(url, None)?))?;
    let Some(path) = &args.bundle else {
        let (url, is_changed) = enroll_with_url(args, owner, &host_url)?;
        let output = json!({ "host": args.host, "fleet_url": url, "changed": is_changed });
        return context.print_output(&output, || format!("{url}\n"));
    };
    let is_changed = enroll_with_bundle(args, owner, &host_url, path, context)?;
    let name = path.to_string_lossy();
    context.print_output(&json!({ "host": args.host, "bundle": name, "changed": is_changed }), || {
        format!(
            "{} {name}. Copy it to {} over SSH, run `zipfctl fleet join` on it there, and delete it.\n",
            if is_changed { "Wrote" } else { "No change to" },
            args.host,
            name = escape_control_chars(&name)
        )
    })
}

/// Enrolls the host, and returns the result of `save_credentials`, whose failure rolls that back.
fn enroll_host<T>(
    args: &Args,
    admin: &mut FleetAdmin,
    password_secret: [u8; 32],
    saved_password: Option<&str>,
    save_credentials: impl FnOnce(Enrollment) -> Result<T>,
) -> Result<T> {
    let &Args { hourly_allowance, is_pooler, needs_new_password, .. } = args;
    let options = EnrollmentOptions {
        hourly_allowance,
        is_pooler,
        needs_new_password,
        password_secret,
        saved_password,
    };
    let save = |enrollment| {
        save_credentials(enrollment).map_err(|error| io::Error::other(format!("{error:#}")))
    };
    Ok(admin.enroll_host(&args.host, &options, save)?)
}

/// Returns the host's `fleet_url`, and whether anything changed.
fn enroll_with_url(
    args: &Args,
    owner: &OwnerOptions,
    host_url: &DatabaseUrl,
) -> Result<(String, bool)> {
    let mut admin = owner.connect_database()?;
    let saved_password =
        args.password_file.as_deref().map(read_optional_file).transpose()?.flatten();
    let saved_password =
        saved_password.as_deref().map(|text| text.trim()).filter(|text| !text.is_empty());
    // Without a writable key directory the password is random, and only a saved one can be repeated.
    let secret = owner
        .get_key_directory()
        .and_then(|keys| keys.load_enrollment_secret())
        .unwrap_or_else(|_| rand::random());
    enroll_host(
        args,
        &mut admin,
        secret,
        saved_password,
        |Enrollment { role, database, password, is_changed }| {
            let Some(path) = &args.password_file else {
                return Ok((
                    host_url.format_for_role(&role, Some(&password), &database)?,
                    is_changed,
                ));
            };
            let is_saved = saved_password == Some(&password);
            if !is_saved {
                ensure!(
                    saved_password.is_none() || args.needs_new_password,
                    "{} exists, and does not have this host's password",
                    path.display()
                );
                write_secret_file(path, &format!("{password}\n"))?;
            }
            Ok((host_url.format_for_role(&role, None, &database)?, is_changed || !is_saved))
        },
    )
}

/// Returns whether the database or the bundle changed.
fn enroll_with_bundle(
    args: &Args,
    owner: &OwnerOptions,
    host_url: &DatabaseUrl,
    path: &Path,
    context: &Context,
) -> Result<bool> {
    ensure!(
        path.metadata().map_or(true, |metadata| metadata.is_file()),
        "{} is not a regular file",
        path.display()
    );
    let has_contents = path.metadata().is_ok_and(|metadata| metadata.len() > 0);
    let previous = has_contents
        .then(|| Bundle::read_file(path))
        .transpose()
        .context("--bundle would overwrite another file")?;
    if let Some(previous) = &previous {
        ensure!(
            previous.host == args.host,
            "{} is the bundle of {}",
            path.display(),
            escape_control_chars(&previous.host)
        );
    }
    let read_pem = |path: &Option<PathBuf>| {
        let read_text = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        path.as_ref().map(read_text).transpose()
    };
    let (ca_certificates, client_certificate) =
        (read_pem(&host_url.tls_files.ca_file)?, read_pem(&args.sslcert)?);
    let client_key = read_pem(&args.sslkey)?.map(Zeroizing::new);
    let host_url = DatabaseUrl::parse(&host_url.format_with_tls_files(&TlsFiles::default()), None)?;

    let mut publisher = Publisher::connect_database(owner, false)?;
    let (site_key, identity) = find_site_key(args, &mut publisher, context)?;
    let manifest = (publisher.current.version > 0)
        .then(|| publisher.signing_key.sign_manifest(&publisher.current));
    let (secret, public_key) =
        (publisher.keys.load_enrollment_secret()?, publisher.signing_key.get_public_key());
    let saved_password = previous.as_ref().map(|bundle| bundle.password.as_str());
    enroll_host(
        args,
        &mut publisher.admin,
        secret,
        saved_password,
        |Enrollment { role, database, password, is_changed }| {
            let bundle = Bundle {
                format_version: FORMAT_VERSION,
                host: args.host.clone(),
                url: host_url.format_for_role(&role, None, &database)?,
                password: password.into(),
                site_key,
                hash_params: identity.hash_params,
                public_key,
                manifest,
                ca_certificates,
                client_certificate,
                client_key,
            };
            write_secret_file(path, &bundle.format_json()?)?;
            Ok(is_changed || previous.as_ref() != Some(&bundle))
        },
    )
}

/// Returns the fleet's key in hex. A fleet without one gets `--site-key`, or else a new key.
fn find_site_key(
    args: &Args,
    publisher: &mut Publisher,
    context: &Context,
) -> Result<(Zeroizing<String>, SketchIdentity)> {
    let (config, keys) = (context.load_config()?, &publisher.keys);
    let explicit_check = args
        .site_key
        .as_deref()
        .map(SiteKey::load_file)
        .transpose()?
        .map(|key| key.compute_check_value());
    let identity = publisher.admin.bind_identity(|| {
        let key_check = explicit_check.map_or_else(|| keys.create_site_key(), Ok);
        let key_check = key_check.map_err(|error| io::Error::other(format!("{error:#}")))?;
        Ok(SketchIdentity { key_check, hash_params: config.storage.hash_params })
    })?;
    let candidates = match &args.site_key {
        Some(path) => vec![path.clone()],
        None => vec![keys.get_site_key_path(&identity.key_check), config.paths.key_file],
    };
    let is_fleet_key = |text: &Zeroizing<String>| {
        SiteKey::parse_hex(text.as_bytes())
            .is_some_and(|key| key.compute_check_value() == identity.key_check)
    };
    let key = candidates.iter().filter_map(|path| read_optional_file(path).ok()?).find(is_fleet_key).with_context(|| {
        format!(
            "the fleet's key is not in {}: copy site.key from one of its hosts, and specify --site-key",
            Vec::from_iter(candidates.iter().map(|path| path.to_string_lossy())).join(" or ")
        )
    })?;
    Ok((key.trim().to_owned().into(), identity))
}
