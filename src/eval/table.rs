//! Rows of a CSV file as spreadsheets and pandas write it, each as the object that JSON would give.

use anyhow::{Context, Result, bail};
use py_literal::Value as Python;
use serde_json::{Map, Value};

use crate::support::{formats, numbers, text};

const LABELS: [&str; 4] = ["expect", "expected", "expect_not", "should_trigger"];
const STRUCTURES: [&str; 5] = ["history", "after_query", "arguments", "args", "expected_arguments"];

pub type NumberedRecord = (usize, Map<String, Value>);

/// The header and then each row, with its line. The header is the first row with a `query` column, and its separator is the file's.
pub fn rows(source: &str) -> Result<(NumberedRecord, Vec<NumberedRecord>)> {
    let is_query = |cell: &str| cell.trim().trim_matches('"').trim().eq_ignore_ascii_case("query");
    let separator_of = |line: &str| {
        [',', ';', '\t', '|']
            .into_iter()
            .find(|separator| line.contains(*separator) && line.split(*separator).any(is_query))
    };
    let found =
        source.lines().enumerate().find_map(|(index, line)| Some((index, separator_of(line)?)));
    let (skipped, separator) =
        found.context("line 1: there is no header row with the columns `query` and `expect`")?;
    let table = source.splitn(skipped + 1, '\n').last().unwrap_or_default();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let header: Vec<_> = reader.headers()?.iter().map(str::to_lowercase).collect();
    let label_column = LABELS
        .iter()
        .find_map(|label| header.iter().position(|title| title == label))
        .with_context(|| format!("line {}: there is no `expect` column", skipped + 1))?;
    let cell = format!(r#"(?:"(?:[^"]|"")*" *|(?:[^"{separator}\n][^{separator}\n]*)?)"#);
    let well_quoted = text::pattern(&format!(r"^{cell}(?:[{separator}]{cell})*$"));

    let (mut rows, mut row) = (Vec::new(), csv::StringRecord::new());
    while reader.read_record(&mut row)? {
        let start = row.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let written = &table[start.1..reader.position().byte() as usize];
        // The reader counts the blank lines before a row as part of it.
        let line = skipped + start.0 + written.bytes().take_while(|byte| *byte == b'\n').count();
        // It also takes a stray quote to run on to the next one, or to the end.
        let written = written.trim_matches('\n');
        if (written.contains('\n') || written.matches('"').count() % 2 == 1)
            && !well_quoted.is_match(written)
        {
            bail!("line {line}: a quote is never closed; inside quotes, write a quote as \"\"");
        }
        if row.iter().all(str::is_empty) {
            continue;
        }
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) || row.len() <= label_column {
            bail!(
                "line {line}: the row has {} cells and the header {}; quote a cell that holds `{separator}`",
                row.len(),
                header.len()
            );
        }
        let field = |(title, cell): (&String, &str)| {
            let value =
                value_of(title, cell).with_context(|| format!("line {line}: column `{title}`"))?;
            anyhow::Ok((title.clone(), value))
        };
        let mut fields: Map<_, _> = header.iter().zip(&row).map(field).collect::<Result<_>>()?;
        // An empty `expect` wants no skill, unless the row has another label.
        let has_other = LABELS[2..].iter().any(|label| fields.get(*label).is_some_and(is_filled));
        let is_typed = |title: &str| {
            LABELS.contains(&title) || STRUCTURES.contains(&title) || title == "label_kept"
        };
        fields.retain(|title, value| is_filled(value) || !is_typed(title));
        if !has_other
            && !LABELS[..2].iter().any(|label| fields.contains_key(*label))
            && header[label_column] != "should_trigger"
        {
            fields.insert("expect".into(), Value::Array(Vec::new()));
        }
        rows.push((line, fields));
    }
    Ok(((skipped + 1, header.into_iter().map(|title| (title, Value::Null)).collect()), rows))
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value != "" && value.as_array().is_none_or(|items| !items.is_empty())
}

fn value_of(title: &str, cell: &str) -> Result<Value> {
    Ok(match title {
        _ if cell.is_empty() => {
            if title == "query" {
                "".into()
            } else {
                Value::Null
            }
        }
        "should_trigger" | "label_kept" => match cell.to_lowercase().as_str() {
            "true" | "yes" | "1" | "1.0" => true.into(),
            "false" | "no" | "0" | "0.0" => false.into(),
            _ => bail!("expected true or false"),
        },
        _ if STRUCTURES.contains(&title) => structure(cell)?,
        _ if LABELS.contains(&title) && cell.starts_with(['[', '(', '{']) => structure(cell)?,
        _ if LABELS.contains(&title) => {
            cell.split(['|', ';', ',']).map(str::trim).filter(|name| !name.is_empty()).collect()
        }
        _ => cell.into(),
    })
}

/// JSON, or a list or a dict as Python prints it.
fn structure(cell: &str) -> Result<Value> {
    const DEEPEST: usize = 128;
    let depths = cell.bytes().scan(0usize, |open, byte| {
        *open = (*open + usize::from(b"[{(".contains(&byte)))
            .saturating_sub(b"]})".contains(&byte).into());
        Some(*open)
    });
    let is_shallow = depths.max().is_none_or(|depth| depth <= DEEPEST);
    numbers::exact_json(cell).or_else(|error| {
        let literal = is_shallow.then(|| cell.parse().ok()).flatten();
        literal.and_then(from_python).with_context(|| {
            format!(
                "it is neither JSON nor a Python list or dict ({})",
                formats::json_cause(&error)
            )
        })
    })
}

fn from_python(literal: Python) -> Option<Value> {
    Some(match literal {
        Python::None => Value::Null,
        Python::Boolean(truth) => truth.into(),
        Python::String(text) => text.into(),
        Python::Float(number) => number.into(),
        Python::Integer(number) => numbers::exact_json(&number.to_string()).ok()?,
        Python::List(items) | Python::Tuple(items) | Python::Set(items) => {
            items.into_iter().map(from_python).collect::<Option<_>>()?
        }
        Python::Dict(pairs) => {
            let pair = |(key, value)| Some((text::plain(&from_python(key)?), from_python(value)?));
            pairs.into_iter().map(pair).collect::<Option<Map<_, _>>>()?.into()
        }
        Python::Bytes(_) | Python::Complex(_) => return None,
    })
}
