//! Anyone's request, read back. Each text and tool knows its place in the body, so that it can be
//! changed there while every other field stays as it was.

use serde_json::{Map, Value};

use super::prompt::{Message, Tool, entries, string};
use super::reply::{Reply, ToolCall};

#[derive(Default)]
pub struct Decoded {
    /// Those that the model can see by now.
    pub tools: Vec<Declared>,
    pub entries: Vec<HistoryEntry>,
    /// The reply or conversation that the server keeps, where the entries are only what came since.
    pub builds_on: Option<String>,
}

pub enum HistoryEntry {
    System(Passage),
    /// In the user's role, which hosts also write in.
    User(Passage),
    Assistant(Box<Reply>),
    Result {
        id: String,
        text: String,
        failed: bool,
    },
}

pub struct Passage {
    pub text: String,
    /// A JSON Pointer to the string.
    pub at: String,
}

#[derive(Clone)]
pub struct Declared {
    pub tool: Tool,
    /// A JSON Pointer to its entry in a list.
    pub at: String,
    /// A JSON Pointer to its description.
    pub description_at: String,
}

impl Decoded {
    /// Takes the texts of a string or of a list of parts.
    pub(super) fn push_texts(&mut self, role: &Value, content: &Value, at: &str) {
        let entry = if role == "system" || role == "developer" {
            HistoryEntry::System
        } else {
            HistoryEntry::User
        };
        if let Some(text) = content.as_str() {
            self.entries.push(entry(Passage { text: text.to_owned(), at: at.to_owned() }));
        }
        for (index, part) in entries(content).iter().enumerate() {
            if part["text"].is_string() {
                self.push_texts(role, &part["text"], &format!("{at}/{index}/text"));
            }
        }
    }

    /// Takes a tool in any protocol's shape. One that the server runs may have only a type.
    pub(super) fn push_tool(&mut self, entry: &Value, at: String) {
        let fields = &entry.get("function").or(entry.get("custom")).unwrap_or(entry);
        let tool = Tool {
            name: string(fields.get("name").unwrap_or(&entry["type"])),
            description: string(&fields["description"]),
            parameters: fields.get("input_schema").unwrap_or(&fields["parameters"]).clone(),
        };
        let inner = ["/function", "/custom"].into_iter().find(|key| entry.pointer(key).is_some());
        let description_at = format!("{at}{}/description", inner.unwrap_or_default());
        self.tools.push(Declared { tool, at, description_at });
    }

    /// The texts of the system prompt, where it comes before all else.
    pub fn leading_system(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map_while(|entry| match entry {
            HistoryEntry::System(passage) => Some(passage.text.as_str()),
            _ => None,
        })
    }
}

impl From<HistoryEntry> for Message {
    fn from(entry: HistoryEntry) -> Self {
        match entry {
            HistoryEntry::System(passage) => Self::System(passage.text),
            HistoryEntry::User(passage) => Self::User(passage.text),
            HistoryEntry::Assistant(reply) => {
                let Reply { text, calls, .. } = *reply;
                let plain = |call| ToolCall { extra_content: None, ..call };
                let calls = calls.into_iter().map(plain).collect();
                Self::Assistant(Reply { text, calls, ..Reply::default() }.into())
            }
            HistoryEntry::Result { id, text, failed } => {
                Self::Tool { id, result: text.into(), failed }
            }
        }
    }
}

impl Declared {
    fn fields<'a>(&self, body: &'a mut Value) -> Option<&'a mut Map<String, Value>> {
        let places = ["/function", "/custom", ""].map(|inner| format!("{}{inner}", self.at));
        let place = places.iter().find(|place| body.pointer(place).is_some())?;
        body.pointer_mut(place)?.as_object_mut()
    }

    /// An empty description takes the field out.
    pub fn describe(&self, body: &mut Value, description: &str) {
        match self.fields(body) {
            Some(fields) if description.is_empty() => drop(fields.shift_remove("description")),
            Some(fields) => drop(fields.insert("description".into(), description.into())),
            None => {}
        }
    }

    pub fn rename(&self, body: &mut Value, name: &str) {
        self.fields(body).map(|fields| fields.insert("name".into(), name.into()));
        self.redirect_references(body, Some(name));
    }

    /// The schema of each parameter, by its name.
    pub fn parameters<'a>(&self, body: &'a mut Value) -> Option<&'a mut Map<String, Value>> {
        let mut fields = self.fields(body)?.iter_mut();
        let (_, schema) =
            fields.find(|(key, _)| ["parameters", "input_schema"].contains(&key.as_str()))?;
        schema.get_mut("properties")?.as_object_mut()
    }

    /// The parameters leave the schema altogether, since a strict one must require all that it has.
    pub fn drop_parameters(&self, body: &mut Value, names: &[String]) {
        let schemas = self.fields(body).into_iter().flatten();
        for (_, schema) in
            schemas.filter(|(key, _)| ["parameters", "input_schema"].contains(&key.as_str()))
        {
            if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
                required.retain(|required| names.iter().all(|name| required != name));
            }
            if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
                properties.retain(|property, _| !names.contains(property));
            }
        }
    }

    pub fn remove(&self, body: &mut Value) {
        if let Some((list, index)) = self.at.rsplit_once('/')
            && let Some(Value::Array(tools)) = body.pointer_mut(list)
            && let Some(index) = index.parse().ok().filter(|index| *index < tools.len())
        {
            tools.remove(index);
        }
        self.redirect_references(body, None);
    }

    /// A server refuses a search result that refers to a tool which the request lacks.
    fn redirect_references(&self, within: &mut Value, name: Option<&str>) {
        let is_reference = |block: &Value| {
            block["type"] == "tool_reference" && block["tool_name"] == self.tool.name
        };
        match within {
            Value::Array(blocks) => {
                blocks.retain(|block| name.is_some() || !is_reference(block));
                for block in blocks {
                    match is_reference(block) {
                        true => block["tool_name"] = name.into(),
                        false => self.redirect_references(block, name),
                    }
                }
            }
            Value::Object(fields) => {
                let has_blocks = |fields: &Map<_, _>| {
                    fields.get("content").is_some_and(|all| !entries(all).is_empty())
                };
                let had_blocks = has_blocks(fields);
                fields.values_mut().for_each(|field| self.redirect_references(field, name));
                if had_blocks && !has_blocks(fields) {
                    fields.insert("content".into(), "No tools were found.".into());
                }
            }
            _ => {}
        }
    }
}
