//! Takes the agent's requests, and forwards those that it may.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, Version, header, request};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::copy::{Copied, Copier, Traffic};
use super::gate::{Gate, OutgoingBody};
use super::upstream::{Upstream, UpstreamClient, is_loopback};
use crate::runtime::Debugger;
use crate::support::{http, limits};
use crate::trace::Forwarded;
use crate::wire::Protocol;

/// These are about one connection, and each of our two has its own.
const HOP_BY_HOP: [&str; 9] = [
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
    "expect",
];

pub struct Proxy {
    upstream: Upstream,
    client: UpstreamClient,
    copier: Copier,
    debugger: Debugger,
}

impl Proxy {
    pub fn new(upstream: Upstream, copier: Copier, debugger: Debugger) -> Result<Self> {
        Ok(Self { client: upstream.client()?, upstream, copier, debugger })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let (mut server, mut connections) =
            (hyper::server::conn::http1::Builder::new(), JoinSet::new());
        server.preserve_header_case(true).auto_date_header(false);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, until some connection ends.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (proxy, _) = (self.clone(), stream.set_nodelay(true));
            let service = hyper::service::service_fn(move |request| {
                let proxy = proxy.clone();
                async move { Ok::<_, Infallible>(proxy.answer(request).await) }
            });
            while connections.try_join_next().is_some() {}
            connections.spawn(server.serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<OutgoingBody> {
        let (mut head, body) = request.into_parts();
        if let Some((status, reason)) = objection(&head) {
            return self.refuse(&head, status, reason);
        }
        if let Some(reason) = self.upstream.objection(&head) {
            return self.refuse(&head, StatusCode::FORBIDDEN, &reason);
        }
        let body = match Limited::new(body, limits::WATCHED_REQUEST).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let reason =
                    format!("the request is over {}", limits::describe(limits::WATCHED_REQUEST));
                return self.refuse(&head, StatusCode::PAYLOAD_TOO_LARGE, &reason);
            }
            Err(_) => return self.refuse(&head, StatusCode::BAD_REQUEST, "the request broke off"),
        };
        let Ok(target) = self.upstream.target(&head.uri, &head.headers) else {
            return self.refuse(
                &head,
                StatusCode::BAD_REQUEST,
                "its path does not fit the upstream",
            );
        };
        let protocol = Protocol::of_path(head.uri.path()).filter(|_| head.method == Method::POST);
        let may_be_held = self.debugger.controls().may_pause();
        let copy = self.copier.open(&head, protocol, &body, may_be_held).await;
        (head.uri, head.version) = (target, Version::HTTP_11);
        leave_out_hops(&mut head.headers);
        let (mut head, body) =
            match self.client.request(Request::from_parts(head, Full::new(body))).await {
                Ok(response) => response.into_parts(),
                Err(error) => {
                    let fault =
                        format!("cannot reach {}: {}", self.upstream.base(), http::cause(&error));
                    copy.end(Some(format!("Skilldeck {fault}.")));
                    return own_answer(StatusCode::BAD_GATEWAY, &fault);
                }
            };
        head.version = Version::HTTP_11;
        leave_out_hops(&mut head.headers);
        let controls = self.debugger.controls().clone();
        let Some(protocol) = protocol.filter(|_| controls.may_pause() && head.status.is_success())
        else {
            copy.head(head.status.as_u16(), &head.headers, None);
            return Response::from_parts(head, Copied::new(body, copy).boxed_unsync());
        };
        let (sender, verdict) = oneshot::channel();
        copy.head(head.status.as_u16(), &head.headers, Some(sender));
        Gate::new(protocol, Copied::new(body, copy), verdict).guard(head, controls.step_mode).await
    }

    fn refuse(
        &self,
        head: &request::Parts,
        status: StatusCode,
        reason: &str,
    ) -> Response<OutgoingBody> {
        self.copier.send(Traffic::Refused(Forwarded {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            status: Some(status.as_u16()),
            reason: format!("not forwarded: {reason}"),
            is_aside: status == StatusCode::UPGRADE_REQUIRED,
        }));
        own_answer(status, reason)
    }
}

/// A web page can aim requests at loopback, under its own origin or a name that it has rebound.
fn objection(head: &request::Parts) -> Option<(StatusCode, &'static str)> {
    let is_own = |address: &HeaderValue| {
        Uri::try_from(address.as_bytes()).is_ok_and(|uri| uri.host().is_some_and(is_loopback))
    };
    let all = |name| head.headers.get_all(name).iter();
    let has_own_host = head.headers.contains_key(header::HOST) && all(header::HOST).all(is_own);
    if !has_own_host || !head.uri.host().is_none_or(is_loopback) || head.method == Method::CONNECT {
        return Some((StatusCode::FORBIDDEN, "the Host is not 127.0.0.1 or localhost"));
    }
    if !all(header::ORIGIN).all(is_own) {
        return Some((StatusCode::FORBIDDEN, "it comes from a web page of another origin"));
    }
    // On any other status, Codex tries seven times before it falls back.
    all(header::UPGRADE)
        .any(|wanted| wanted.as_bytes().eq_ignore_ascii_case(b"websocket"))
        .then_some((StatusCode::UPGRADE_REQUIRED, "WebSockets cannot be watched, so use HTTP"))
}

fn leave_out_hops(headers: &mut HeaderMap) {
    HOP_BY_HOP.into_iter().for_each(|name| drop(headers.remove(name)));
}

/// In a shape that all three protocols' clients show.
fn own_answer(status: StatusCode, reason: &str) -> Response<OutgoingBody> {
    let error = json!({"type": "proxy_error", "message": format!("skilldeck watch: {reason}")});
    let body = Full::from(json!({"type": "error", "error": error}).to_string());
    let mut response = Response::new(body.map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
