//! `serve`: the library as an MCP server, through the same call path.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, InputRequiredResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{Peer, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::output::complain;
use super::{Exit, prompt};
use crate::app::{App, Flags};
use crate::router::Offer;
use crate::runtime::{CallRequest, Caller, Operator, Runtime, Unattended};
use crate::skill::Skill;
use crate::support::text;
use crate::support::{foreign, lock, random_id};
use crate::trace::{Answer, Journal, Origin, Question};

struct SkillServer {
    app: Arc<App>,
    runtime: Arc<Runtime>,
    dry_run: bool,
    /// The questions that the client has not answered yet, by the token that each answer must
    /// carry.
    asked: Mutex<HashMap<String, String>>,
    /// Each change of the tools, for clients that listen.
    changes: watch::Sender<()>,
}

pub async fn serve(app: App, flags: &Flags) -> Result<Exit> {
    let app = Arc::new(app);
    app.catalog.keep_versions().await?;
    let runtime = app.agent(Journal::unstored(Arc::new(|_| {}))).runtime;
    let changes = watch::Sender::new(());
    let server = SkillServer {
        app: app.clone(),
        runtime,
        dry_run: flags.dry_run,
        asked: Mutex::default(),
        changes: changes.clone(),
    };
    let serving = async {
        let Ok(running) = server
            .serve((foreign::lines(tokio::io::stdin()), tokio::io::stdout()))
            .await
            .inspect_err(|error| complain(format!("the client left: {error}")))
        else {
            return;
        };
        let peer = running.peer().clone();
        let announce = move |_| drop(tokio::spawn(announce_change(peer.clone(), changes.clone())));
        let watching = async {
            if let Err(error) = app.catalog.watch(announce).await {
                complain(format!("warning: edits will not be picked up: {error:#}"));
            }
            std::future::pending().await
        };
        tokio::select! {
            _ = running.waiting() => {}
            () = watching => {}
        }
    };
    prompt::interruption().run_until_cancelled(serving).await;
    Ok(Exit::Success)
}

/// From protocol 2026-07-28 on, a client is told only of the changes that it listens for.
async fn announce_change(client: Peer<RoleServer>, changes: watch::Sender<()>) {
    changes.send_replace(());
    if client.peer_info().is_some_and(|info| !is_stateless(&info.protocol_version)) {
        let _ = client.notify_tool_list_changed().await;
    }
}

fn is_stateless(version: &ProtocolVersion) -> bool {
    version.as_str() >= ProtocolVersion::NO_INITIALIZE.as_str()
}

/// Builds a protocol message from JSON, which is stable and easier to read than the crate's
/// builders.
fn wire<T: serde::de::DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn elicitation(message: &str) -> Value {
    json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": {}}})
}

fn answer_of(response: &Value) -> Answer {
    if response["action"] == "accept" { Answer::Approve } else { Answer::Deny { reason: None } }
}

fn wording(question: &Question) -> Option<String> {
    let Question::Confirm(proposal) = question else { return None };
    // The client's dialog cannot open the raw arguments as ours can, so they are shown too.
    let arguments = match proposal.facts.is_empty() {
        true => String::new(),
        false => format!("\nArguments: {}", text::visible_line(&text::pairs(&proposal.arguments))),
    };
    Some(format!("Run {}?\n{}{arguments}", proposal.skill, proposal.describe()))
}

impl ServerHandler for SkillServer {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::default();
        info.server_info = rmcp::model::Implementation::new("skilldeck", env!("CARGO_PKG_VERSION"));
        info.capabilities = wire(json!({"tools": {"listChanged": true}})).unwrap_or_default();
        let served: Vec<_> = self.app.library().available().cloned().collect();
        let own = self.app.setup.settings.system_prompt.as_deref();
        let all: Vec<_> =
            own.into_iter().chain(Offer::server_instructions(&served).into_values()).collect();
        info.instructions = (!all.is_empty()).then(|| all.join("\n\n"));
        info
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes.subscribe();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                _ = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |skill: &Arc<Skill>| {
            wire(
                json!({"name": skill.wire_name, "description": skill.description, "inputSchema": skill.parameters, "annotations": {"readOnlyHint": !skill.is_write()}}),
            )
        };
        let (library, own) = (self.app.library(), self.runtime.own_tools());
        Ok(ListToolsResult::with_all_items(
            library
                .available()
                .filter(|skill| self.app.router.has_wanted_tag(skill))
                .chain(&own)
                .map(tool)
                .collect::<Result<_, _>>()?,
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let can_ask = context
            .client_capabilities()
            .is_some_and(|capabilities| capabilities.elicitation.is_some());
        let answered =
            request.request_state.as_ref().and_then(|token| lock(&self.asked).remove(token));
        let response =
            request.input_responses.as_ref().and_then(|responses| responses.get("confirm"));
        let round_trip = Arc::new(RoundTrip {
            answered: answered.zip(response.map(answer_of)),
            unanswered: Mutex::default(),
        });
        let operator: Arc<dyn Operator> = match context.protocol_version() {
            _ if !can_ask => Arc::new(Unattended),
            Some(version) if is_stateless(&version) => round_trip.clone(),
            _ => Arc::new(Elicit(context.peer.clone())),
        };
        let caller =
            Caller { operator, cancel: context.ct.clone(), dry_run: self.dry_run, turn: None };
        let own_tools = self.runtime.own_tools().len();
        let barred = self
            .app
            .library()
            .get(&request.name)
            .filter(|skill| !self.app.router.has_wanted_tag(skill))
            .map(|_| "it lacks the tags being served".to_owned());
        let call = self
            .runtime
            .call(
                CallRequest {
                    barred,
                    ..CallRequest::new(
                        &request.name,
                        request.arguments.unwrap_or_default().into(),
                        Origin::Client,
                    )
                },
                &caller,
            )
            .await;

        if let Some(message) = lock(&round_trip.unanswered).take() {
            let requests = wire(
                json!({"confirm": {"method": "elicitation/create", "params": elicitation(&message)}}),
            )?;
            let token = random_id(24);
            lock(&self.asked).insert(token.clone(), message);
            return Ok(CallToolResponse::InputRequired(InputRequiredResult::new(
                Some(requests),
                Some(token),
            )));
        }
        if self.runtime.own_tools().len() > own_tools {
            announce_change(context.peer.clone(), self.changes.clone()).await;
        }
        let envelope = call.result.to_json();
        Ok(if call.result.failure().is_some() {
            CallToolResult::structured_error(envelope)
        } else {
            CallToolResult::structured(envelope)
        }
        .into())
    }
}

/// Up to protocol 2025-11-25, a server asks in the middle of the call.
struct Elicit(Peer<RoleServer>);

#[async_trait]
impl Operator for Elicit {
    async fn answer(&self, question: &Question) -> Answer {
        let Some(Ok(request)) = wording(question).map(|message| wire(elicitation(&message))) else {
            return Answer::Unattended;
        };
        self.0
            .create_elicitation(request)
            .await
            .map_or(Answer::Unattended, |response| answer_of(&json!(response)))
    }
}

/// From protocol 2026-07-28 on, a server returns the question, and the client calls again with the
/// answer.
struct RoundTrip {
    /// An answer counts only for the very question that was asked.
    answered: Option<(String, Answer)>,
    unanswered: Mutex<Option<String>>,
}

#[async_trait]
impl Operator for RoundTrip {
    async fn answer(&self, question: &Question) -> Answer {
        match (wording(question), &self.answered) {
            (Some(message), Some((asked, answer))) if message == *asked => answer.clone(),
            (message, _) => {
                *lock(&self.unanswered) = message;
                Answer::Unattended
            }
        }
    }
}
