//! The ways in which a word is typed in a password.

use std::collections::BTreeMap;
use zipf_strength::{NormalizedText, normalize_word};

/// Each Cyrillic letter, its usual romanization, and the US key in its position.
const CYRILLIC_LETTERS: &str = "а a f|б b ,|в v d|г g u|д d l|е e t|ё e `|ж zh ;|з z p|и i b|\
    й y q|к k r|л l k|м m v|н n y|о o j|п p g|р r h|с s c|т t n|у u e|ф f a|х h [|ц c w|ч ch x|\
    ш sh i|щ sch o|ъ  ]|ы y s|ь  m|э e '|ю yu .|я ya z|і i s|ї yi ]|є ye '";

pub struct Speller {
    /// Pinyin for Han characters, and the romanization of Cyrillic.
    romanizations: BTreeMap<char, String>,
    /// What a Cyrillic letter's key produces while the US layout is active.
    us_keys: BTreeMap<char, String>,
}

impl Speller {
    pub fn new(pinyin: &BTreeMap<char, String>) -> Self {
        let mut speller = Self { romanizations: pinyin.clone(), us_keys: BTreeMap::new() };
        for entry in CYRILLIC_LETTERS.split('|') {
            let fields: Vec<&str> = entry.split(' ').collect();
            let letter = fields[0].parse().expect("the first field is one character");
            speller.romanizations.insert(letter, fields[1].to_owned());
            speller.us_keys.insert(letter, fields[2].to_owned());
        }
        speller
    }

    /// Returns the distinct folded spellings of `phrase` that consist of letters only: as written,
    /// with digraphs for umlauts, romanized, and typed on the US layout. Spaces are removed.
    pub fn get_spellings(&self, phrase: &str) -> Vec<String> {
        let word = phrase.to_lowercase().replace([' ', '\''], "");
        let mut spellings = vec![normalize_word(word.as_bytes())];
        if !word.is_ascii() {
            spellings.push(NormalizedText::new(word.as_bytes()).to_digraph_spelling());
            for table in [&self.romanizations, &self.us_keys] {
                let letters = word.chars().map(|letter| table.get(&letter).map(String::as_str));
                let mapped: Option<String> = letters.collect();
                spellings.extend(mapped.map(|mapped| normalize_word(mapped.as_bytes())));
            }
        }
        // Password fields disable input methods, so Han characters and kana cannot be typed.
        let is_typable = |letter: char| letter.is_alphabetic() && letter < '\u{2000}';
        spellings.retain(|spelling| !spelling.is_empty() && spelling.chars().all(is_typable));
        spellings.sort();
        spellings.dedup();
        spellings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_include_transliterations() {
        let speller = Speller::new(&BTreeMap::from([('你', "nǐ".into()), ('好', "hǎo".into())]));
        assert_eq!(speller.get_spellings("Köln"), ["koeln", "koln"]);
        assert_eq!(speller.get_spellings("Соль"), ["cjkm", "sol", "соль"]);
        assert_eq!(speller.get_spellings("你好"), ["nihao"]);
        assert_eq!(speller.get_spellings("New York"), ["newyork"]);
        assert!(speller.get_spellings("{{first_name}}").is_empty());
    }
}
