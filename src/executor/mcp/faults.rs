//! The protocol library's errors in plain words. Its own name Rust's types, and may quote a URL's secrets.

use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::json;

use crate::skill::dialects::Remote;
use crate::support::{http, limits, text};

const OLD_TRANSPORT: &str = "the old SSE transport is not supported, so use the server's streamable HTTP address, which often ends in /mcp";

fn sign_in(server: &str) -> String {
    let server = text::quoted(server);
    format!(
        "it asks for a sign-in. For OAuth, run `skilldeck login {server}`; or put a valid token in its `headers`"
    )
}

pub fn of_start(error: &ClientInitializeError, server: &str, remote: Option<&Remote>) -> String {
    use ClientInitializeError as Fault;
    let cause = match error {
        _ if error.is_authorization_required() => return sign_in(server),
        Fault::TransportError { error, .. } => of_transport(error, server),
        Fault::ConnectionClosed(_) | Fault::Cancelled => "it closed the connection".into(),
        Fault::JsonRpcError(error) => format!("it refused: {}", error.message),
        Fault::NoCompatibleProtocolVersion { server_supported, .. } => {
            format!("it speaks only the protocols {}", text::plain(&json!(server_supported)))
        }
        Fault::ResponseDecode { path, .. } => invalid_at(path),
        Fault::ResponseTooLarge { .. } => too_large(),
        _ => "its first answer is not what MCP asks for".into(),
    };
    let is_refused =
        ["HTTP 404", "HTTP 405", "event-stream"].iter().any(|sign| cause.contains(sign));
    match remote {
        Some(remote) if remote.says_sse || is_refused && remote.url.contains("/sse") => {
            format!("{OLD_TRANSPORT} ({cause})")
        }
        Some(_) if cause.contains("HTTP 405") => {
            format!("{cause}. It may speak only SSE, and {OLD_TRANSPORT}")
        }
        _ => cause,
    }
}

pub fn of_request(error: &ServiceError, server: &str) -> String {
    match error {
        _ if error.is_authorization_required() => sign_in(server),
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => of_transport(error, server),
        ServiceError::TransportClosed => "it closed the connection".into(),
        ServiceError::UnexpectedResponse => invalid_at(""),
        ServiceError::ResponseDecode { path, .. } => invalid_at(path),
        ServiceError::ResponseTooLarge { .. } => too_large(),
        other => other.to_string(),
    }
}

fn invalid_at(path: &str) -> String {
    let place = if path.is_empty() { String::new() } else { format!(" at `{path}`") };
    format!("its answer is not valid{place}")
}

fn too_large() -> String {
    format!("its answer is over {}", limits::describe(limits::SKILL_OUTPUT))
}

fn of_transport(error: &DynamicTransportError, server: &str) -> String {
    use StreamableHttpError as Fault;
    match error.error.downcast_ref::<Fault<reqwest::Error>>() {
        Some(Fault::Client(error)) if error.is_decode() => "its answer is not MCP's JSON".into(),
        Some(Fault::Client(error)) => match error.status() {
            Some(status) => format!("HTTP {status}"),
            None => http::cause(error),
        },
        Some(Fault::Deserialize(_)) => "its answer is not MCP's JSON".into(),
        Some(Fault::UnexpectedContentType(kind)) => {
            format!(
                "it answered with {}, and not as an MCP server",
                kind.as_deref().unwrap_or("no content type")
            )
        }
        Some(Fault::UnexpectedServerResponse(answer)) if answer.contains("HTTP 401") => {
            sign_in(server)
        }
        Some(Fault::UnexpectedServerResponse(answer)) if answer.starts_with("HTTP") => {
            text::clip(text::squeeze(answer).trim_end_matches(':'), 200)
        }
        Some(Fault::UnexpectedServerResponse(_)) => invalid_at(""),
        Some(Fault::Auth(error)) => format!("{} ({})", sign_in(server), http::cause(error)),
        Some(Fault::InsufficientScope(_)) => {
            format!("its sign-in lacks a scope, so {}", sign_in(server))
        }
        _ => http::cause(&*error.error),
    }
}
