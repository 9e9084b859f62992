//! Any PAM configuration is analyzed in bounded time, and each diagnostic names an existing line.
#![no_main]

use zipf_pam_config::{PamStack, StackType, analyze_paths};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // `%` separates the files, which are named 0, 1, 2 and so on.
    let text = String::from_utf8_lossy(input);
    let read_file = |name: &str| text.split('%').nth(name.parse().ok()?).map(str::to_owned);
    for diagnostic in analyze_paths(&PamStack::load_service("0", StackType::Password, &read_file)) {
        let location = &diagnostic.location;
        let content = read_file(&location.file_name).expect("the diagnostic names a loaded file");
        let line_count = content.split('\n').count();
        assert!((1..=line_count).contains(&location.line_number), "{diagnostic:?}");
    }
});
