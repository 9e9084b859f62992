//! Systematic variants of weak patterns. They test the templates, and measure nothing: the words
//! are among the model's own spray words.

const SPRAY_WORDS: &str = "spring summer autumn fall winter january february march april may june \
    july august september october november december monday tuesday wednesday thursday friday \
    saturday sunday welcome password changeme letmein hello admin";
const KEYBOARD_ROWS: [&str; 4] = ["1234567890", "qwertyuiop", "asdfghjkl;", "zxcvbnm,./"];
const UNSHIFTED_SYMBOLS: &str = "1234567890;,./";
const SHIFTED_SYMBOLS: &str = "!@#$%^&*():<>?";
/// Bit n selects stroke n: none, all, every second one, the first, and all but the first two.
const STROKE_MASKS: [u8; 5] = [0, 0xff, 0b10_1010, 1, 0b11_1100];
/// `min_length` would refuse shorter passwords regardless of their pattern.
const MIN_LENGTH: usize = 8;

/// Returns every word in four styles, with each number and symbol in four orders.
pub fn generate_spray_patterns() -> Vec<String> {
    let current_year = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).year();
    let years = (current_year - 6..=current_year + 1)
        .flat_map(|year| [format!("{year}"), format!("{:02}", year % 100)]);
    let numbers: Vec<String> = years.chain(["1", "01", "123", "1234"].map(String::from)).collect();
    let mut patterns = Vec::new();
    for word in SPRAY_WORDS.split_whitespace() {
        let capitalized = word[..1].to_uppercase() + &word[1..];
        let substituted = capitalized.replace('a', "@").replace('e', "3").replace('o', "0");
        for word in [word.to_owned(), word.to_uppercase(), capitalized, substituted] {
            for number in &numbers {
                for symbol in ["", "!", "@", "#", "$", "*", ".", "?", "&", "!!"] {
                    patterns.push(format!("{word}{number}{symbol}"));
                    patterns.push(format!("{word}{symbol}{number}"));
                    patterns.push(format!("{symbol}{word}{number}"));
                    patterns.push(format!("{number}{word}{symbol}"));
                }
            }
        }
    }
    deduplicate_passwords(patterns)
}

/// Returns the walks over each rectangle of keys, by columns and by rows.
pub fn generate_keyboard_walks() -> Vec<String> {
    let get_key = |row: usize, column: usize| char::from(KEYBOARD_ROWS[row].as_bytes()[column]);
    let mut walks = Vec::new();
    for (height, width) in (2..=4).flat_map(|height| (2..=6).map(move |width| (height, width))) {
        let corners =
            (0..=4 - height).flat_map(|top| (0..=10 - width).map(move |left| (top, left)));
        for (top, left) in corners {
            let (rows, columns) = (top..top + height, left..left + width);
            let get_column = |column| rows.clone().map(|row| get_key(row, column)).collect();
            let get_row = |row| columns.clone().map(|column| get_key(row, column)).collect();
            add_walk_variants(&Vec::from_iter(columns.clone().map(get_column)), &mut walks);
            add_walk_variants(&Vec::from_iter(rows.clone().map(get_row)), &mut walks);
        }
    }
    deduplicate_passwords(walks)
}

/// Adds `strokes` with some of them reversed and some shifted, with and without a suffix.
fn add_walk_variants(strokes: &[String], walks: &mut Vec<String>) {
    let shift_key = |key: char| match UNSHIFTED_SYMBOLS.find(key) {
        Some(index) => char::from(SHIFTED_SYMBOLS.as_bytes()[index]),
        None => key.to_ascii_uppercase(),
    };
    for reversal_mask in &STROKE_MASKS[..3] {
        for shift_mask in STROKE_MASKS {
            let mut walk = String::new();
            for (index, stroke) in strokes.iter().enumerate() {
                let mut keys: Vec<char> = stroke.chars().collect();
                if reversal_mask >> index & 1 == 1 {
                    keys.reverse();
                }
                let is_shifted = shift_mask >> index & 1 == 1;
                walk.extend(keys.iter().map(|&key| if is_shifted { shift_key(key) } else { key }));
            }
            if walk.len() >= MIN_LENGTH {
                walks.extend(["", "!", "1"].map(|suffix| format!("{walk}{suffix}")));
            }
        }
    }
}

fn deduplicate_passwords(mut passwords: Vec<String>) -> Vec<String> {
    passwords.retain(|password| password.len() >= MIN_LENGTH);
    passwords.sort();
    passwords.dedup();
    passwords
}
