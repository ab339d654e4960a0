//! The tools that a request holds back until the model searches for them.

use regex::Regex;
use serde_json::Value;

use super::hosts::RULES;

#[derive(Default)]
pub struct Deferred {
    pub tools: Vec<DeferredTool>,
    /// Groups of tools of which the request gives only the group's name.
    pub namespaces: Vec<String>,
}

pub struct DeferredTool {
    pub name: String,
    pub namespace: Option<String>,
}

impl Deferred {
    /// `texts` are what the host wrote, in order.
    pub fn of(body: &Value, texts: &[String]) -> Self {
        let mut deferred = Self::default();
        deferred.add_marked(&body["tools"], None);
        for item in body["input"].as_array().into_iter().flatten() {
            deferred.add_marked(&item["tools"], None);
        }
        let rules = &RULES.deferral;
        for text in texts {
            let tool = |name| DeferredTool { name, namespace: None };
            for name in names_in(text, &rules.withdrawn) {
                deferred.tools.retain(|tool| tool.name != name);
            }
            deferred.tools.extend(names_in(text, &rules.tools).into_iter().map(tool));
            deferred.namespaces.extend(names_in(text, &rules.namespaces));
        }
        deferred
    }

    fn add_marked(&mut self, tools: &Value, namespace: Option<&str>) {
        for tool in tools.as_array().into_iter().flatten() {
            let Some(name) = tool.get("function").unwrap_or(tool)["name"].as_str() else {
                continue;
            };
            self.add_marked(&tool["tools"], Some(name));
            if tool["defer_loading"] == true {
                let namespace = namespace.map(str::to_owned);
                self.tools.push(DeferredTool { name: name.to_owned(), namespace });
            }
        }
    }
}

fn names_in(text: &str, list: &Regex) -> Vec<String> {
    let lists = list.captures_iter(text).filter_map(|found| found.name("names"));
    let lines = lists.flat_map(|names| names.as_str().lines());
    lines
        .filter_map(|line| line.trim_start_matches("- ").split(':').next())
        .map(Into::into)
        .collect()
}
