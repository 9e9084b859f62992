//! Runs the commands in the manual, and follows its links.
//!
//! A page's `console` blocks run in order, in one shell, in an empty directory, with a private
//! daemon. Its `sh` blocks change a real host, so `make test-system` runs them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use zipf_config::LoadedConfig;
use zipf_tests::TestDaemon;
use zipf_tests::process::{find_artifact, run_command};

fn read_pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        manual.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn find_code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Returns the page's commands, each followed by an assertion of its exit status.
fn build_script(page: &str) -> String {
    let text = String::from_iter(find_code_blocks(page, "console"))
        .replace("\\\n", "")
        .replace("|\n", "| ");
    let add_assertion = |(command, number): (&str, usize)| {
        let expected = command.rsplit_once("# exits ").map_or("0", |(_, status)| status);
        format!(
            "{command}\n[ $? = {expected} ] || {{ echo 'command {number} failed' >&2; exit 1; }}\n"
        )
    };
    text.lines().filter_map(|line| line.strip_prefix("$ ")).zip(1..).map(add_assertion).collect()
}

/// Returns each heading's anchor, as GitHub derives it.
fn list_anchors(page: &str) -> Vec<String> {
    let headings = page
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |character: char| !character.is_alphanumeric() && !" -_".contains(character);
    headings
        .map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-"))
        .collect()
}

#[test]
fn console_commands_exit_as_documented() {
    let mut page_count = 0;
    for (path, page) in read_pages() {
        let script = build_script(&page);
        if script.is_empty() {
            continue;
        }
        let daemon = TestDaemon::start_high_limit_daemon("");
        let (bin_directory, work_directory) = (daemon.get_path("bin"), daemon.get_path("work"));
        fs::create_dir(&bin_directory).and_then(|()| fs::create_dir(&work_directory)).unwrap();
        let wrapper = format!(
            "#!/bin/sh\ncase \"$*\" in *--config*) ;; *) set -- --config {:?} \"$@\" ;; esac\nexec {:?} \"$@\"\n",
            daemon.get_path("zipfd.toml"),
            find_artifact("zipfctl")
        );
        fs::write(bin_directory.join("zipfctl"), wrapper).unwrap();
        fs::set_permissions(bin_directory.join("zipfctl"), fs::Permissions::from_mode(0o755))
            .unwrap();
        let search_path = format!("{}:{}", bin_directory.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        let output = run_command(
            command.args(["-c", &script]).env("PATH", search_path).current_dir(work_directory),
            "",
        );
        assert_eq!(output.exit_code, 0, "{}:\n{}", path.display(), output.stderr);
        page_count += 1;
    }
    assert!(page_count >= 5);
}

#[test]
fn toml_blocks_are_valid_configurations() {
    for (path, page) in read_pages() {
        for block in find_code_blocks(&page, "toml") {
            let mut loaded = LoadedConfig::default();
            loaded.apply_text(block, &path, Path::new("/"));
            assert!(loaded.errors.is_empty(), "{:?}", loaded.errors);
        }
    }
}

#[test]
fn links_resolve_to_files_and_headings() {
    let mut broken_links = Vec::new();
    for (path, page) in read_pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || list_anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.into());
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken_links.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken_links.is_empty(), "{broken_links:#?}");
}
