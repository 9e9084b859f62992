//! Character substitutions: leet, and homoglyphs from other scripts.

/// Returns the Latin letters that the folded `character` can replace, most common first.
pub fn get_substitutions(character: char) -> &'static [char] {
    match character {
        '4' | '@' | 'а' | 'α' => &['a'],
        '8' | 'в' | 'β' => &['b'],
        '(' | '{' | '[' | '<' | '¢' | 'с' => &['c'],
        '3' | '€' | 'е' | 'ε' => &['e'],
        '6' | '9' => &['g'],
        '#' | 'н' => &['h'],
        '1' | '!' | '|' => &['i', 'l'],
        'і' | 'ι' => &['i'],
        'к' | 'κ' => &['k'],
        '£' => &['l'],
        'м' => &['m'],
        '0' | 'о' | 'ο' => &['o'],
        'р' | 'ρ' => &['p'],
        '5' | '$' | '§' | 'ѕ' => &['s'],
        '7' => &['t', 'l'],
        '+' | 'т' | 'τ' => &['t'],
        '%' | 'х' | 'χ' => &['x'],
        '¥' | 'у' => &['y'],
        '2' => &['z'],
        _ => &[],
    }
}

/// Returns whether the folded `character` is `letter` or a substitution for it.
pub fn matches_letter(character: char, letter: char) -> bool {
    character == letter || get_substitutions(character).contains(&letter)
}

/// Returns whether two folded characters can represent the same letter.
pub fn is_confusable_pair(first: char, second: char) -> bool {
    matches_letter(second, first)
        || get_substitutions(first).iter().any(|&letter| matches_letter(second, letter))
}
