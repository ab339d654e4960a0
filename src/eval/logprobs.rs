//! Reads how close the other tools came, from the log-probabilities of the picked one's name.

use serde::Serialize;

use crate::wire::SampledToken;

#[derive(Clone, Debug, Serialize)]
pub struct Chance {
    /// Several names, where the token does not yet tell them apart.
    pub skills: Vec<String>,
    pub probability: f64,
}

/// Returns the probability of each name, given that a tool is called, with the picked one first.
/// Another name is measured at the token where it first differs from the pick. It is `None` if the
/// response does not spell out the name.
pub fn chances(tokens: &[SampledToken], picked: &str, offered: &[&str]) -> Option<Vec<Chance>> {
    let written: String = tokens.iter().map(|token| token.text.as_str()).collect();
    let start = written
        .find(&format!("\"{picked}\""))
        .map(|quote| quote + 1)
        .or_else(|| written.find(picked))?;
    let (mut rivals, mut so_far, mut at) = (Vec::<Chance>::new(), 1.0, 0);
    for token in tokens {
        let before = &written[..at];
        at += token.text.len();
        if at <= start || before.len() > start + picked.len() {
            continue;
        }
        for (other, chance) in &token.rivals {
            let instead = format!("{before}{other}");
            let Some(begun) =
                instead.strip_prefix(&written[..start]).filter(|begun| !begun.is_empty())
            else {
                continue;
            };
            let fits = |name: &str| {
                name.starts_with(begun)
                    || begun.strip_prefix(name).is_some_and(|rest| rest.starts_with('"'))
            };
            let skills: Vec<_> = offered
                .iter()
                .filter(|name| fits(name) && !fits(picked))
                .map(|name| (*name).to_owned())
                .collect();
            match rivals.iter_mut().find(|rival| rival.skills == skills) {
                Some(rival) => rival.probability += so_far * chance,
                None if !skills.is_empty() => {
                    rivals.push(Chance { skills, probability: so_far * chance })
                }
                None => {}
            }
        }
        so_far *= token.chance;
    }
    rivals.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    Some(
        [Chance { skills: vec![picked.to_owned()], probability: so_far }]
            .into_iter()
            .chain(rivals.into_iter().take(3))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_rival_is_read_where_the_names_part() {
        let token = |options: &[(&str, f64)]| {
            let all: Vec<_> = options
                .iter()
                .map(|(token, chance)| json!({"token": token, "logprob": chance.ln()}))
                .collect();
            json!({"token": all[0]["token"], "logprob": all[0]["logprob"], "top_logprobs": all})
        };
        let content = [
            token(&[("{\"name\": \"", 0.1)]),
            token(&[("get_", 0.8), ("book", 0.1)]),
            token(&[("free", 0.5), ("att", 0.25), ("fr", 0.1)]),
            token(&[("\"", 1.0)]),
        ];
        let response = json!({"choices": [{"logprobs": {"content": content}}]}).to_string();
        let tokens = crate::wire::Protocol::Chat.logprobs(&response);
        let chances =
            super::chances(&tokens, "get_free", &["get_free", "get_attendee", "book"]).unwrap();
        let rounded: Vec<_> = chances
            .iter()
            .map(|chance| (chance.skills.concat(), (chance.probability * 100.0).round()))
            .collect();
        assert_eq!(
            rounded,
            [("get_free".into(), 40.0), ("get_attendee".into(), 20.0), ("book".into(), 10.0)]
        );
    }
}
