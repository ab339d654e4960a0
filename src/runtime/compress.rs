//! Fits any result into the model's context. What is cut can be paged through with `read_more`.

use serde_json::{Map, Value, json};

use crate::support::limits::RESULT_FOR_MODEL;
use crate::support::{data, text};

const TOP_ITEMS: usize = 5;

pub struct Compressed {
    pub data: Value,
    pub was_cut: bool,
}

#[derive(Clone, Copy)]
struct SizeLimits {
    characters: usize,
    plain_list: usize,
    fields: usize,
    depth: usize,
}

/// These limits are tried in order until the result fits. Any data fits the last one.
const BUDGETS: [SizeLimits; 6] = [
    SizeLimits { characters: 6000, plain_list: 20, fields: 200, depth: 16 },
    SizeLimits { characters: 1500, plain_list: 20, fields: 60, depth: 8 },
    SizeLimits { characters: 400, plain_list: 20, fields: 30, depth: 5 },
    SizeLimits { characters: 120, plain_list: 5, fields: 16, depth: 4 },
    SizeLimits { characters: 80, plain_list: 5, fields: 8, depth: 3 },
    SizeLimits { characters: 40, plain_list: 5, fields: 8, depth: 1 },
];

pub fn compress(data: &Value) -> Compressed {
    let attempt = |budget| {
        let mut cutter = Cutter { budget, was_cut: false };
        Compressed { data: cutter.top(data), was_cut: cutter.was_cut }
    };
    let [generous @ .., last] = BUDGETS;
    generous
        .into_iter()
        .map(attempt)
        .find(|compressed| json_size(&compressed.data) <= RESULT_FOR_MODEL)
        .unwrap_or_else(|| attempt(last))
}

/// Compresses JSON that is too large to parse in full.
pub fn compress_text(json: &str) -> Compressed {
    let mut outlined = outline(json, 0);
    // At the top, a list under `items` shares its object with the count and the summary.
    let is_list =
        data::fields(json).any(|(key, value)| key == "\"items\"" && value.starts_with('['));
    if let Some(Value::Object(listing)) =
        outlined.get_mut("items").filter(|items| is_list && items.is_object()).map(Value::take)
    {
        for (key, value) in listing {
            if outlined[&key].is_null() {
                outlined[key] = value;
            }
        }
    }
    Compressed { was_cut: true, ..compress(&outlined) }
}

/// Parses only as much as the most generous budget could show.
fn outline(json: &str, depth: usize) -> Value {
    let budget = BUDGETS[0];
    let inner = |part| outline(part, depth + 1);
    if json.len() <= RESULT_FOR_MODEL || !json.starts_with(['[', '{']) {
        return serde_json::from_str(json).unwrap_or_default();
    }
    if depth >= budget.depth {
        return "[more]".into();
    }
    if json.starts_with('{') {
        let mut fields = data::fields(json);
        let field = |(key, value)| (serde_json::from_str(key).unwrap_or_default(), inner(value));
        let mut kept: Map<_, _> = fields.by_ref().take(budget.fields - 1).map(field).collect();
        if let more @ 1.. = fields.count() {
            kept.insert("…".into(), format!("[{more} more fields]").into());
        }
        return kept.into();
    }
    match data::parts(json).count() {
        count if count <= budget.plain_list => data::parts(json).map(inner).collect(),
        count => {
            let items: Vec<_> = data::parts(json).take(TOP_ITEMS).map(inner).collect();
            json!({"total_count": count, "summary": summary(&items, count), "items": items})
        }
    }
}

pub fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}

struct Cutter {
    budget: SizeLimits,
    was_cut: bool,
}

impl Cutter {
    fn top(&mut self, data: &Value) -> Value {
        match data {
            Value::Array(items) => self.listing(items, &Map::new(), 0),
            Value::Object(fields) => match fields.get("items") {
                Some(Value::Array(items)) => self.listing(items, fields, 0),
                _ => self.value(data, 0),
            },
            other => self.value(other, 0),
        }
    }

    /// `total_count`, `summary` and the top five, with the other fields of their object.
    fn listing(&mut self, items: &[Value], beside: &Map<String, Value>, depth: usize) -> Value {
        self.was_cut |= items.len() > TOP_ITEMS;
        let mut own = |key: &str| {
            beside
                .get(key)
                .filter(|value| !value.is_null())
                .map(|value| self.value(value, depth + 1))
        };
        let mut listing = Map::new();
        listing.insert("total_count".into(), own("total_count").unwrap_or(items.len().into()));
        listing.insert(
            "summary".into(),
            own("summary").unwrap_or_else(|| summary(items, items.len()).into()),
        );
        listing.insert(
            "items".into(),
            items.iter().take(TOP_ITEMS).map(|item| self.value(item, depth + 1)).collect(),
        );
        let others = beside
            .iter()
            .filter(|(key, _)| !["total_count", "summary", "items"].contains(&key.as_str()));
        listing.extend(self.fields(others, depth));
        listing.into()
    }

    fn value(&mut self, value: &Value, depth: usize) -> Value {
        match value {
            Value::String(text) => self.text(text, self.budget.characters).into(),
            Value::Array(items) if depth >= self.budget.depth => {
                self.omit(format!("[a list of {}]", items.len()))
            }
            Value::Object(fields) if depth >= self.budget.depth => {
                self.omit(format!("[an object of {} fields]", fields.len()))
            }
            Value::Array(items) if items.len() > self.budget.plain_list => {
                self.listing(items, &Map::new(), depth)
            }
            Value::Array(items) => items.iter().map(|item| self.value(item, depth + 1)).collect(),
            Value::Object(fields) => self.fields(fields.iter(), depth).into(),
            scalar => scalar.clone(),
        }
    }

    fn fields<'a>(
        &mut self,
        mut fields: impl Iterator<Item = (&'a String, &'a Value)>,
        depth: usize,
    ) -> Map<String, Value> {
        let kept = fields.by_ref().take(self.budget.fields);
        let mut kept: Map<_, _> = kept
            .map(|(key, value)| {
                (self.text(key, self.budget.characters.min(200)), self.value(value, depth + 1))
            })
            .collect();
        if let more @ 1.. = fields.count() {
            kept.insert("…".into(), self.omit(format!("[{more} more fields]")));
        }
        kept
    }

    fn text(&mut self, text: &str, limit: usize) -> String {
        let Some((end, _)) = text.char_indices().nth(limit) else { return text.to_owned() };
        self.was_cut = true;
        format!("{}… [cut at {limit} of {} characters]", &text[..end], text.chars().count())
    }

    fn omit(&mut self, marker: String) -> Value {
        self.was_cut = true;
        marker.into()
    }
}

fn summary(items: &[Value], count: usize) -> String {
    let fields: Vec<_> = items
        .first()
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .take(8)
        .map(|(key, _)| text::clip(key, 24))
        .collect();
    let shape =
        if fields.is_empty() { String::new() } else { format!(" with {}", fields.join(", ")) };
    let shown = if count > TOP_ITEMS { "; the first five are shown" } else { "" };
    format!("{}{shape}{shown}.", text::count(count, "item"))
}

/// One page of `value`: entries of a list, or characters of anything else.
pub fn page(value: &Value, offset: usize, limit: usize) -> Value {
    let (mut page, total, taken) = match value {
        Value::Array(items) => {
            let mut room = RESULT_FOR_MODEL;
            let mut entries = Vec::new();
            for item in items.iter().skip(offset).take(limit) {
                match json_size(item) + 1 {
                    size if size <= room => room -= size,
                    _ if entries.is_empty() => {
                        let note = format!(
                            "Entry {offset} is cut. Add /{offset} to `path` to read all of it."
                        );
                        return json!({"total_count": items.len(), "offset": offset, "items": [compress(item).data], "note": note, "next_offset": offset + 1});
                    }
                    _ => break,
                }
                entries.push(item);
            }
            (
                json!({"total_count": items.len(), "offset": offset, "items": entries}),
                items.len(),
                entries.len(),
            )
        }
        other => {
            let whole = other.as_str().map_or_else(|| other.to_string(), str::to_owned);
            let mut room = RESULT_FOR_MODEL as isize;
            let fits = |c: &char| {
                room -= json_size(c) as isize - 2;
                room >= 0
            };
            let part: String = whole.chars().skip(offset).take_while(fits).collect();
            let (total, taken) = (whole.chars().count(), part.chars().count());
            (json!({"total_characters": total, "offset": offset, "text": part}), total, taken)
        }
    };
    if offset.saturating_add(taken) < total {
        page["next_offset"] = (offset + taken).into();
    }
    page
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    #[test]
    fn lists_are_wrapped_as_the_contract_says() {
        assert_eq!(
            compress(&json!([1, 2])).data,
            json!({"total_count": 2, "summary": "2 items.", "items": [1, 2]})
        );
        let own = compress(
            &json!({"summary": "Mine", "total_count": 900, "items": vec![0; 80], "few": vec![0; 20], "many": vec![0; 21]}),
        );
        assert!(own.was_cut);
        assert_eq!(
            (&own.data["summary"], &own.data["total_count"], &own.data["items"]),
            (&json!("Mine"), &json!(900), &json!(vec![0; 5]))
        );
        assert_eq!(
            (&own.data["few"], &own.data["many"]["total_count"]),
            (&json!(vec![0; 20]), &json!(21))
        );
    }

    #[test]
    fn the_worst_shapes_fit() {
        let long = "\u{1}".repeat(7000);
        let wide = |value: Value| {
            (0..24).map(|n| (format!("{n}{long}"), value.clone())).collect::<Value>()
        };
        let mut everything = wide(wide(long.clone().into()));
        everything["items"] = json!(vec![&long; 30]);
        everything["summary"] = long.clone().into();
        for data in [
            everything,
            json!(vec![wide(long.clone().into()); 6]),
            (0..100).fold(json!(long), |inner, _| json!([inner])),
        ] {
            assert!(json_size(&compress(&data).data) <= RESULT_FOR_MODEL);
        }
    }

    #[test]
    fn paging_loses_nothing() {
        let text = "引\"\n".repeat(9000);
        let (mut read, mut offset) = (String::new(), Some(0));
        while let Some(from) = offset {
            let page = page(&text.as_str().into(), from as usize, 20);
            assert!(json_size(&page) < 16_000);
            read += page["text"].as_str().unwrap();
            offset = page["next_offset"].as_u64();
        }
        assert_eq!(read, text);
    }

    proptest! {
        #![proptest_config(testing::seeded(64))]
        #[test]
        fn is_always_valid_and_bounded(seed in testing::json(), copies in 1..300usize, padding in 0..3000usize) {
            let row = json!({"seed": seed, "padding": "界".repeat(padding)});
            let data: Value = (0..copies).map(|n| (n.to_string(), row.clone())).collect();
            for shape in [json!([data]), data] {
                let sent = compress(&shape).data.to_string();
                prop_assert!(sent.len() <= RESULT_FOR_MODEL);
                prop_assert!(serde_json::from_str::<Value>(&sent).is_ok());
            }
        }
    }

    #[test]
    fn text_is_compressed_as_its_value_would_be() {
        let rows: Vec<_> = (0..2000).map(|id| json!({"id": id, "tag": "a\"]"})).collect();
        for value in
            [json!(rows), json!({"items": rows, "next": 1}), json!({"a": [{"b": rows}], "c": -1.5})]
        {
            assert_eq!(
                compress_text(&format!("{value:#}").replace('\n', "")).data,
                compress(&value).data
            );
        }
    }
}
