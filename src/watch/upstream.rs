//! Where requests go on to, and the client that takes them there as they are.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::http::{HeaderMap, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo};
use reqwest::Url;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use crate::support::{http, secrets};

const OPENAI: &str = "https://api.openai.com/v1";
/// Where Codex goes under a ChatGPT login, which it shows by this header.
const CHATGPT: (&str, &str) = ("https://chatgpt.com/backend-api/codex", "chatgpt-account-id");

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;
/// Not reqwest's, which adds headers and rewrites paths.
pub type Client = hyper_util::client::legacy::Client<HttpsConnector<Connector>, Full<Bytes>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Upstream(Url);

pub fn is_loopback(host: &str) -> bool {
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|own| host.eq_ignore_ascii_case(own))
}

impl Upstream {
    pub fn parse(address: &str) -> Result<Self> {
        let url =
            Url::parse(address.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.context("it is not a URL such as https://api.anthropic.com")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "it has a user or password in it, and `watch` adds no credential of its own"
        );
        url.query_pairs().for_each(|(name, value)| secrets::hide_if_secret(&name, &value));
        Ok(Self(url))
    }

    pub(super) fn openai() -> Result<Self> {
        Self::parse(OPENAI)
    }

    /// Without the query, and with no slash at the end.
    pub fn base(&self) -> String {
        format!("{}{}", self.0.origin().ascii_serialization(), self.0.path().trim_end_matches('/'))
    }

    /// What an OpenAI client needs after the proxy's address. Some APIs have no `/v1`.
    pub fn version_path(&self) -> &'static str {
        let base = self.base();
        let last = base.rsplit('/').next().unwrap_or_default();
        let is_other_version =
            last.strip_prefix('v').is_some_and(|n| n != "1" && n.parse::<u8>().is_ok());
        if is_other_version || base.ends_with("/v1beta/openai") || base == CHATGPT.0 {
            ""
        } else {
            "/v1"
        }
    }

    /// As our own client wants it.
    pub fn api_base(&self) -> String {
        format!("{}{}", self.base().trim_end_matches("/v1"), self.version_path())
    }

    pub(super) fn refuse_own_port(&self, port: u16) -> Result<()> {
        let is_own = self.0.host_str().is_some_and(is_loopback) && self.0.port() == Some(port);
        ensure!(!is_own, "the upstream is this proxy's own address: choose another --port");
        Ok(())
    }

    pub(super) fn target(&self, asked: &Uri, headers: &HeaderMap) -> Result<Uri> {
        let (mut base, mut path) = (self.base(), asked.path());
        let rest = path.strip_prefix("/v1").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        if base.ends_with("/v1") {
            path = rest.unwrap_or(path);
        }
        if base.trim_end_matches("/v1") == OPENAI.trim_end_matches("/v1")
            && headers.contains_key(CHATGPT.1)
        {
            (base, path) = (CHATGPT.0.to_owned(), rest.unwrap_or(path));
        }
        let queries: Vec<_> = [self.0.query(), asked.query()].into_iter().flatten().collect();
        let mark = if queries.is_empty() { "" } else { "?" };
        Ok(format!("{base}{path}{mark}{}", queries.join("&")).parse()?)
    }

    pub(super) fn client(&self) -> Result<Client> {
        let tls = ClientConfig::builder_with_provider(http::cryptography().into())
            .with_safe_default_protocol_versions()?;
        // Loading the system's certificates is slow.
        let tls = match self.0.scheme() {
            "https" => tls.with_platform_verifier().context("cannot set up TLS")?,
            _ => tls.with_root_certificates(RootCertStore::empty()),
        };
        let secure = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_no_client_auth())
            .https_or_http()
            .enable_http1();
        let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        Ok(builder.http1_preserve_header_case(true).build(secure.wrap_connector(connector())))
    }
}

/// TLS goes through the system's proxy, as the agent's own would have.
fn connector() -> Connector {
    let (mut direct, proxies) = (HttpConnector::new(), Arc::new(Matcher::from_system()));
    direct.enforce_http(false);
    direct.set_nodelay(true);
    direct.set_connect_timeout(Some(http::CONNECT_TIMEOUT));
    BoxCloneSyncService::new(tower::service_fn(move |target: Uri| {
        let proxy = proxies.intercept(&target).filter(|_| target.scheme_str() == Some("https"));
        let direct = direct.clone();
        async move {
            let Some(proxy) = proxy else { return Ok(direct.oneshot(target).await?) };
            let tunnel = Tunnel::new(proxy.uri().clone(), direct);
            let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
            Ok::<_, BoxError>(tunnel.oneshot(target).await?)
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_appended_and_a_subscription_has_its_own_upstream() {
        let subscribed = HeaderMap::from_iter([(CHATGPT.1.try_into().unwrap(), 1.into())]);
        for (upstream, asked, headers, target) in [
            ("http://h/v1/", "/v1/messages?beta=true", None, "http://h/v1/messages?beta=true"),
            ("http://h/v1", "/v1beta/m:go", None, "http://h/v1/v1beta/m:go"),
            ("http://h/a?v=2", "/v1/../%2f?q='", None, "http://h/a/v1/../%2f?v=2&q='"),
            (OPENAI, "/v1/responses", None, "https://api.openai.com/v1/responses"),
            (
                OPENAI,
                "/v1/responses",
                Some(&subscribed),
                "https://chatgpt.com/backend-api/codex/responses",
            ),
            ("http://h", "/v1/responses", Some(&subscribed), "http://h/v1/responses"),
        ] {
            let (upstream, headers) = (Upstream::parse(upstream).unwrap(), headers.cloned());
            let found = upstream.target(&asked.parse().unwrap(), &headers.unwrap_or_default());
            assert_eq!(found.unwrap().to_string(), target);
        }
    }
}
