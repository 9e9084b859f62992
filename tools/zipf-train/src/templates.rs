//! Compiles `templates.txt` into the automaton.

use crate::automaton::Automaton;
use anyhow::{Context, Result, bail};
use zipf_strength::format::{Cost, START_STATE, TokenClass, to_cost};

/// Adds each template of `text`. Fails on a syntax error, naming the line.
pub fn add_templates(automaton: &mut Automaton, text: &str) -> Result<()> {
    for (line_number, line) in (1..).zip(text.lines()) {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [bits, elements @ ..] = &fields[..]
            && !bits.starts_with('#')
        {
            parse_cost(bits)
                .and_then(|cost| add_elements(automaton, START_STATE, elements, cost))
                .with_context(|| format!("templates.txt, line {line_number}"))?;
        }
    }
    Ok(())
}

/// Adds the transitions that accept `elements` from `source`, charging `cost` on the first.
///
/// A state is named after the elements that remain, so templates with the same ending share states.
fn add_elements(
    automaton: &mut Automaton,
    source: u8,
    elements: &[&str],
    cost: Cost,
) -> Result<()> {
    let Some((element, remaining)) = elements.split_first() else {
        automaton.add_end(source, cost);
        return Ok(());
    };
    let target = automaton.intern_state(&remaining.join(" "))?;
    for alternative in element.trim_end_matches('?').split('|') {
        let (name, extra_bits) = alternative.split_once('+').unwrap_or((alternative, "0"));
        let total_cost = cost + parse_cost(extra_bits)?;
        automaton.add_transition(source, parse_class(name)?, target, total_cost);
    }
    if element.ends_with('?') {
        add_elements(automaton, source, remaining, cost)?;
    }
    add_elements(automaton, target, remaining, 0)
}

fn parse_cost(bits: &str) -> Result<Cost> {
    Ok(to_cost(bits.parse().with_context(|| format!("invalid number of bits: {bits}"))?))
}

fn parse_class(name: &str) -> Result<TokenClass> {
    Ok(match name {
        "Password" => TokenClass::Password,
        "Word" => TokenClass::Word,
        "Capitalized" => TokenClass::Capitalized,
        "Obfuscated" => TokenClass::Obfuscated,
        "Head" => TokenClass::Head,
        "Tail" => TokenClass::Tail,
        "SprayWord" => TokenClass::SprayWord,
        "Digits" => TokenClass::Digits,
        "Filler" => TokenClass::Filler,
        "CommonFiller" => TokenClass::CommonFiller,
        "Symbols" => TokenClass::Symbols,
        "Date" => TokenClass::Date,
        "KeyboardWalk" => TokenClass::KeyboardWalk,
        "Repeat" => TokenClass::Repeat,
        "EmailDomain" => TokenClass::EmailDomain,
        "Random" => TokenClass::Random,
        _ => bail!("unknown token class: {name}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use zipf_strength::format::get_group_index;

    #[test]
    fn optional_element_can_be_skipped() {
        let mut automaton = Automaton::default();
        add_templates(&mut automaton, "# comment\n2 Symbols? Date|Digits+1\n").unwrap();
        let get_start_costs = |class| {
            let transitions = automaton.get_transitions(get_group_index(class, 1));
            let from_start = transitions.filter(|transition| transition.source == START_STATE);
            Vec::from_iter(from_start.map(|transition| Cost::from(transition.cost)))
        };
        assert_eq!(get_start_costs(TokenClass::Symbols), [to_cost(2.0)]);
        assert_eq!(get_start_costs(TokenClass::Date), [to_cost(2.0)]);
        assert_eq!(get_start_costs(TokenClass::Digits), [to_cost(3.0)]);
        assert!(get_start_costs(TokenClass::End).is_empty());
    }

    #[test]
    fn syntax_error_names_line_and_class() {
        let error = add_templates(&mut Automaton::default(), "\n1 Wort").unwrap_err();
        assert_eq!(format!("{error:#}"), "templates.txt, line 2: unknown token class: Wort");
    }
}
