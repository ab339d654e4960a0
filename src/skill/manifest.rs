//! Reads a `SKILL.md`: leniently where other clients differ, strictly where a mistake would change
//! what runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::dialects::{Document, Spelling};
use super::{
    Effect, Field, Home, HttpCall, Passing, RateLimit, Run, Sandbox, Skill, Source, Triggers,
    Withheld, invocation, shorthand,
};
use crate::support::formats::{self, OneOrMany};
use crate::support::{files, limits, text};

/// The front matter as it was written.
pub type Fields = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    version: Option<String>,
    triggers: Option<Triggers>,
    order: Option<i64>,
    effect: Option<Effect>,
    sensitive: Option<bool>,
    undoes: OneOrMany,
    lint_allow: OneOrMany,
    preview: Option<String>,
    on_error: BTreeMap<String, String>,
    timeout_seconds: Option<f64>,
    retries: Option<u8>,
    rate_limit: Option<RateLimit>,
    run: Option<WrittenRun>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum WrittenRun {
    Builtin(String),
    Command(Vec<String>),
    Http(HttpCall),
    Mock(Value),
    Workflow(PathBuf),
}

pub fn read(path: &Path, home: Home) -> Result<Skill> {
    parse(&files::read_text(path, limits::SKILL_FILE)?, path, home)
}

pub fn fields(source: &str) -> Result<Fields> {
    let (head, _) = split(source)?;
    Ok(formats::yaml::<Option<_>>(&quote_plain_text(head))?.unwrap_or_default())
}

pub fn parse(source: &str, path: &Path, home: Home) -> Result<Skill> {
    let fields = fields(source)?;
    let (head, body) = split(source)?;
    let field = |key: &str| {
        fields
            .get(key)
            .or_else(|| fields.get("metadata")?.get(key))
            .filter(|value| !value.is_null())
    };
    let line_of = |key: &str| key_lines(head, key).map_or(1, |lines| lines.start + 1);
    let description = field("description").map(text::plain).unwrap_or_default();
    if description.trim().is_empty() {
        bail!(
            "line {}: there is no `description`, which the model needs to choose the skill",
            line_of("description")
        );
    }
    // Other clients' skills have keys of their own, but one that has `run` was written for us.
    let keys: Vec<_> = fields.keys().cloned().collect();
    if fields.contains_key("run")
        && let Some((slip, meant)) = slips(&keys).next()
    {
        bail!("line {}: {}", line_of(slip), formats::unknown_key(slip, meant));
    }
    if fields.get("run").is_some_and(|run| run["command"].is_string()) {
        bail!(
            "line {}: `command` must be a list, such as [python3, scripts/main.py]",
            line_of("run")
        );
    }
    // Parsing the text again is slower, but gives a fault its line and keeps `version: 1.10` as written.
    let front = serde_json::from_value(fields.clone().into())
        .or_else(|_| formats::yaml::<FrontMatter>(&quote_plain_text(head)))?;

    let folder = files::folder_of(path);
    let run = match front.run {
        Some(WrittenRun::Command(argv)) if argv.is_empty() => {
            bail!("line {}: `command` is empty", line_of("run"))
        }
        Some(WrittenRun::Command(argv)) => Run::Command { argv, passing: Passing::Stdin },
        Some(WrittenRun::Builtin(name)) => Run::Builtin(name),
        Some(WrittenRun::Http(call)) => Run::Http(call),
        Some(WrittenRun::Mock(value)) => Run::Mock(value),
        Some(WrittenRun::Workflow(file)) => Run::Workflow(folder.join(file)),
        None if fields.contains_key("input") && folder.join("scripts/main.py").is_file() => {
            Run::Command {
                argv: vec!["python3".into(), "scripts/main.py".into()],
                passing: Passing::Flags,
            }
        }
        None => Run::Instructions,
    };
    let writes_by_default = run.reaches_outside() || matches!(run, Run::Workflow(_));
    let effect =
        front.effect.unwrap_or(if writes_by_default { Effect::Write } else { Effect::Read });
    let declared_name =
        field("name").map(|name| text::squeeze(&text::plain(name))).filter(|name| !name.is_empty());
    let name = declared_name.clone().unwrap_or_else(|| last_name(folder));

    let mut skill = Skill::new(&name, description.trim(), effect, run);
    if let Some(schema) = fields.get("parameters").filter(|schema| !schema.is_null()) {
        skill.parameters = shorthand::object_schema(schema)
            .with_context(|| format!("line {}", line_of("parameters")))?;
    } else if let Some(input) = fields.get("input").filter(|input| input.is_object()) {
        skill.parameters =
            shorthand::parameters(input).with_context(|| format!("line {}", line_of("input")))?;
    } else if matches!(skill.run, Run::Instructions)
        && let Some(schema) = invocation::parameters(body, field("argument-hint").map(text::plain))
    {
        skill.parameters = schema;
    }
    if let Some(seconds) = front.timeout_seconds {
        skill.timeout = Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|timeout| !timeout.is_zero() && timeout.as_secs() <= 86_400)
            .ok_or_else(|| {
                anyhow!(
                    "line {}: `timeout_seconds` must be above 0 and at most 86400",
                    line_of("timeout_seconds")
                )
            })?;
    }
    let returns = fields.get("returns").filter(|schema| schema.is_object()).cloned();
    // Another host's skill may have a key of this name, with another meaning.
    if let Some(written) =
        fields.get("sandbox").filter(|_| matches!(skill.run, Run::Command { .. }))
    {
        let sandbox = Sandbox::try_from(written.clone())
            .map_err(|cause| formats::at_line(head, line_of("sandbox"), &cause))?;
        skill.confinement.own = Some(sandbox.granted_in(folder));
    }
    let on_disk = (!matches!(home, Home::Bundled(_))).then_some(folder);
    let when_to_use = field("when_to_use").or(field("when-to-use")).map(text::plain);
    let skill = Skill {
        declared_name,
        when_to_use: when_to_use.map(|when| text::squeeze(&when)).filter(|when| !when.is_empty()),
        withheld: invocation::user_only(&fields, on_disk)?.map(Withheld::UserOnly),
        version: front.version.or_else(|| field("version").map(text::plain)),
        owner: field("owner").or_else(|| field("author")).map(text::plain),
        domain: last_name(files::folder_of(folder)),
        tags: texts(field("tags"))
            .iter()
            .flat_map(|tags| tags.split(','))
            .map(text::squeeze)
            .collect(),
        examples: texts(field("examples")),
        triggers: front.triggers.unwrap_or_default(),
        order: front.order.unwrap_or(skill.order),
        sensitive: front.sensitive.unwrap_or(skill.sensitive),
        requires: texts(fields.get("requires")),
        undoes: front.undoes.into_vec(),
        lint_allow: front.lint_allow.into_vec(),
        preview: front.preview,
        on_error: front.on_error,
        retries: front
            .retries
            .filter(|_| effect == Effect::Read)
            .map_or(skill.retries, usize::from),
        rate_limit: front.rate_limit,
        returns: returns.or_else(|| fields.get("output").and_then(shorthand::returns)),
        body: body.trim().to_owned(),
        path: path.to_owned(),
        source: Source::Manifest { text: source.to_owned(), keys, home },
        ..skill
    };
    Ok(skill.described(description.trim()))
}

/// Returns each key that looks like a typo for one that changes how the skill runs, with the key
/// that was probably meant.
pub fn slips(keys: &[String]) -> impl Iterator<Item = (&str, &'static str)> {
    const KEYS: [&str; 13] = [
        "sandbox",
        "parameters",
        "returns",
        "effect",
        "sensitive",
        "requires",
        "undoes",
        "triggers",
        "preview",
        "on_error",
        "timeout_seconds",
        "retries",
        "rate_limit",
    ];
    let slip = |key: &'_ str| match key {
        "timeout" => Some("timeout_seconds"),
        "params" | "input_schema" | "inputSchema" => Some("parameters"),
        "command" | "http" => Some("run"),
        // Nearly every skill has these, and a large library would pay for comparing them.
        "name" | "description" | "version" | "owner" | "tags" | "examples" | "order" => None,
        other => text::slip_for(other, &KEYS),
    };
    keys.iter()
        .filter_map(move |key| Some((key.as_str(), slip(key)?)))
        .filter(|(_, meant)| keys.iter().all(|key| key != meant))
}

/// The same file with another text in one field, and everything else as the author wrote it.
pub fn with_text(source: &str, field: &Field, text: &str) -> Result<String> {
    let (head, _) = split(source)?;
    let strict = quote_plain_text(head);
    let document = Document::parse(&strict, Path::new("front matter.yaml"))?;
    let (steps, spelling) = match field {
        Field::Description if document.root["description"].is_null() => {
            (vec!["metadata".to_owned()], Spelling::Quoted)
        }
        Field::Description => (Vec::new(), Spelling::LikeTheAuthors),
        Field::Parameter(name) => {
            let find = |key: &str| document.parameter(&[key.to_owned()], name);
            let steps = find("parameters").or_else(|| find("input"));
            let missing = || format!("the parameter `{name}` is not written there");
            (steps.with_context(missing)?, Spelling::Quoted)
        }
    };
    let edited = document.with_description(&steps, text, spelling)?;

    // The lines that the edit left alone come from the source, so the author's other prose stays unquoted.
    let [own, old, new] = [head, &strict, &edited].map(|text| Vec::from_iter(text.lines()));
    let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let from_end = old[before..].iter().rev().zip(new[before..].iter().rev());
    let after = from_end.take_while(|(old, new)| old == new).count();
    // Prose over several lines was quoted on its first, which left the others blank.
    let rest = old.len() - after;
    let was_prose = |at: &usize| old[*at].is_empty() && own.get(*at) != Some(&"");
    let rest = (rest..own.len()).find(|at| !was_prose(at)).unwrap_or(own.len());
    let lines = [&own[..before.min(own.len())], &new[before..new.len() - after], &own[rest..]];
    Ok(format!("{}\n{}", lines.concat().join("\n"), &source[head.len()..]))
}

/// The front matter with its opening `---`, so that YAML's line numbers are the file's; and the body.
fn split(source: &str) -> Result<(&str, &str)> {
    let mut offset = 0;
    let mut opened = false;
    for line in source.split_inclusive('\n') {
        match (opened, line.trim_end()) {
            (false, "") => {}
            (false, "---") => opened = true,
            (false, _) => break,
            (true, "---" | "...") => {
                return Ok((&source[..offset], &source[offset + line.len()..]));
            }
            (true, _) => {}
        }
        offset += line.len();
    }
    if opened {
        bail!("line 1: the front matter is never closed with a `---` line");
    }
    bail!("line 1: there is no front matter; start the file with `---`, a `description:` and `---`")
}

/// The lines, counted from zero, of a top-level key and its value.
fn key_lines(head: &str, key: &str) -> Option<Range<usize>> {
    let lines: Vec<_> = head.lines().collect();
    let start = lines.iter().position(|line| {
        line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'))
    })?;
    let more = lines[start + 1..]
        .iter()
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t']))
        .count();
    Some(start..start + 1 + more)
}

/// People write prose after `description:` with colons, `#` and brackets in it. YAML would refuse
/// or cut that, so such a value is quoted first. No line moves.
fn quote_plain_text(head: &str) -> String {
    let mut lines: Vec<String> = head.lines().map(str::to_owned).collect();
    for key in ["description", "when_to_use", "name", "preview", "argument-hint", "compatibility"] {
        let Some(range) = key_lines(head, key) else { continue };
        let written = lines[range.clone()].join("\n");
        let value = written.split_once(':').map_or("", |(_, value)| value).trim();
        let as_yaml = || formats::yaml::<Fields>(&written).ok();
        let has_hash = ["description", "when_to_use"].contains(&key)
            && value.contains(" #")
            && !value.contains(" # ")
            && !value.starts_with(['"', '\'']);
        let is_plain = !value.contains([':', '[', '{', '"', '\'', '`', '*', '@', '%', '&', '!']);
        let is_scalar = || as_yaml().is_some_and(|fields| !fields.values().any(Value::is_object));
        if value.starts_with(['|', '>']) || (!has_hash && (is_plain || is_scalar())) {
            continue;
        }
        // An opening quote that is never closed is a mistake, not prose.
        if value.starts_with(['"', '\'']) && value.matches(&value[..1]).count() == 1
            || value.starts_with('[') && !value.contains(']')
        {
            continue;
        }
        lines[range.clone()].fill(String::new());
        lines[range.start] = format!("{key}: {}", Value::from(text::squeeze(value)));
    }
    lines.join("\n") + "\n"
}

fn texts(value: Option<&Value>) -> Vec<String> {
    match value {
        Some(Value::Array(items)) => items.iter().map(text::plain).collect(),
        Some(Value::String(one)) => vec![one.clone()],
        _ => Vec::new(),
    }
}

fn last_name(folder: &Path) -> String {
    let whole = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(front: &str) -> Result<Skill> {
        parse(
            &format!("---\n{front}\n---\nBody --- text\n"),
            Path::new("/skills/a/b/SKILL.md"),
            Home::Named,
        )
    }

    #[test]
    fn prose_in_a_description_is_kept_whole() {
        for prose in [
            "Use when: asked",
            "Posts to #general daily",
            "[Beta] Finds rooms",
            "\"Quoted\" start",
            "a --- b",
            "`code` first",
        ] {
            assert_eq!(read(&format!("description: {prose}")).unwrap().description, prose);
        }
        assert_eq!(
            read("description: One: two\n  three\nname: x").unwrap().description,
            "One: two three"
        );
    }

    #[test]
    fn a_fault_names_its_line_in_the_file() {
        let error = read("description: Use when: x\neffect: sometimes").unwrap_err().to_string();
        assert!(error.starts_with("line 3:") && error.contains("sometimes"), "{error}");
    }

    #[test]
    fn a_misspelt_key_is_refused_where_the_skill_runs_something() {
        for (slip, meant) in [
            ("sensitve", "sensitive"),
            ("paramters", "parameters"),
            ("timeout", "timeout_seconds"),
            ("rateLimit", "rate_limit"),
        ] {
            let error = read(&format!("description: x\n{slip}: 1\nrun: {{mock: 1}}")).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("line 3: unknown key `{slip}`; the nearest known one is `{meant}`")
            );
            assert!(read(&format!("description: x\n{slip}: 1")).is_ok());
        }
        assert!(read("description: x\nlicense: MIT\neffort: low\nrun: {mock: 1}").is_ok());
    }

    #[test]
    fn a_version_keeps_its_digits() {
        assert_eq!(read("description: x\nversion: 1.10").unwrap().version.as_deref(), Some("1.10"));
    }

    #[test]
    fn rewriting_a_description_leaves_the_rest() {
        let source = "---\nname: a\ndescription: >\n  Old\n  text\n# why\norder: 3\n---\nBody\n";
        let edited = with_text(source, &Field::Description, "New: \"text\"").unwrap();
        assert_eq!(
            edited,
            "---\nname: a\ndescription: |-\n  New: \"text\"\n# why\norder: 3\n---\nBody\n"
        );
    }
}
