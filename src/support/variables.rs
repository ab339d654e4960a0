//! `${NAME}` and `${NAME:-default}`, as a shell reads them.

use anyhow::{Result, bail, ensure};

use super::secrets;

const DEEPEST_DEFAULT: usize = 16;

/// Gives the value of a name that the environment lacks or cannot have, such as `input:team`.
pub type Fallback<'a> = &'a dyn Fn(&str) -> Result<Option<String>>;

/// Fills a template from the environment, and hides what looks secret.
pub fn expand(template: &str) -> Result<String> {
    expand_with(template, &|_| Ok(None))
}

pub fn expand_with(template: &str, fallback: Fallback) -> Result<String> {
    fill(template, fallback, 0)
}

fn fill(template: &str, fallback: Fallback, depth: usize) -> Result<String> {
    ensure!(depth <= DEEPEST_DEFAULT, "defaults are nested over {DEEPEST_DEFAULT} deep");
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("${")
        && let Some(end) = closing_brace(after)
    {
        let written = &after[..end];
        let (name, default) =
            written.split_once(":-").map_or((written, None), |(name, rest)| (name, Some(rest)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let is_variable = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let set = std::env::var(name).ok().filter(|value| default.is_none() || !value.is_empty());
        let value = match set.filter(|_| is_variable) {
            None => fallback(name)?,
            set => set,
        };
        filled += before;
        filled += &match (value, default) {
            (Some(value), _) => {
                secrets::hide_if_secret(name, &value);
                value
            }
            // Such as `${file%.*}`, in a script for a shell.
            (None, _) if !is_variable => format!("${{{written}}}"),
            (None, Some(default)) => fill(default, fallback, depth + 1)?,
            (None, None) => bail!("the environment variable {name} is not set"),
        };
        rest = &after[end + 1..];
    }
    Ok(filled + rest)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}

/// Expands configured headers into ones that are safe to send.
pub fn headers(
    configured: &std::collections::BTreeMap<String, String>,
    expand: impl Fn(&str) -> Result<String>,
) -> Result<reqwest::header::HeaderMap> {
    let mut headers = reqwest::header::HeaderMap::new();
    for (name, template) in configured {
        let value = expand(template)?;
        secrets::hide_if_secret(name, &value);
        let invalid =
            || anyhow::anyhow!("the header `{name}` holds characters that HTTP does not allow");
        let name = reqwest::header::HeaderName::try_from(name).map_err(|_| invalid())?;
        headers.insert(name, value.trim().try_into().map_err(|_| invalid())?);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_as_a_shell_does() {
        let known = |name: &str| Ok((name == "ROOT").then(|| "${data}".to_owned()));
        for (template, filled) in [
            ("${NO_SUCH:-${ROOT}/notes}", "${data}/notes"),
            ("${ROOT:-${NO_SUCH}/notes}!", "${data}!"),
            ("${NO_SUCH:-${NOR_THIS:-{\"a\": 1}}}", "{\"a\": 1}"),
            ("${env:ROOT} $ROOT ${file%.*} ${open", "${data} $ROOT ${file%.*} ${open"),
        ] {
            assert_eq!(expand_with(template, &known).unwrap(), filled);
        }
        assert!(expand("${NO_SUCH:-${NOR_THIS}}").unwrap_err().to_string().contains("NOR_THIS"));
    }
}
