//! One request that shows whether a model calls tools.

use anyhow::{Result, bail};
use serde_json::json;

use super::{Client, Model};
use crate::support::text;
use crate::wire::{Message, Prompt, Sampling, Tool};

/// The outer result says whether it answered; the inner one, whether it called the tool.
pub async fn probe(model: &Client) -> Result<Result<String>> {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string", "description": "The city"}}, "required": ["city"]});
    let description = "Gets the current weather in a city.".into();
    let tool = Tool { name: "get_weather".into(), description, parameters };
    let prompt = Prompt {
        messages: vec![Message::User("What is the weather in Lisbon right now?".into())],
        tools: vec![tool],
        ..Prompt::default()
    };
    let reply = model.sample(&model.prepare(&prompt, Sampling::Streamed)).await?;
    let judge = || match reply.calls.first() {
        Some(call) if call.name == "get_weather" => Ok(format!(
            "{} answers and calls tools, over {}",
            model.name(),
            model.endpoint.protocol.name()
        )),
        _ => bail!(
            "{} answers, but did not call the test tool. It said: {}",
            model.name(),
            text::clip(&text::squeeze(&reply.text), 120)
        ),
    };
    Ok(judge())
}
