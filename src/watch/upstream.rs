//! Where requests go on to, and the client that takes them there as they are.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::http::{HeaderMap, Uri, request};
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

use super::maker::{ANTHROPIC, Assumption, OPENAI};
use crate::support::{http, secrets};

const VERTEX: &str = "https://aiplatform.googleapis.com";
/// Where Codex goes under a ChatGPT login, which it shows by this header.
const CHATGPT: (&str, &str) = ("https://chatgpt.com/backend-api/codex", "chatgpt-account-id");

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;
/// Not reqwest's, which adds headers and rewrites paths.
pub type UpstreamClient =
    hyper_util::client::legacy::Client<HttpsConnector<Connector>, Full<Bytes>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    url: Url,
    choice: Choice,
    /// Without it, the system's proxy is used.
    tunnelling: Option<Box<Tunnelling>>,
}

/// Why requests go to this address.
#[derive(Clone, Debug, PartialEq)]
enum Choice {
    Named,
    /// The agent's own settings have it, so its paths are right as they are.
    AgentsOwn,
    Assumed(Box<Assumption>),
}

/// A company's proxy, as `HTTPS_PROXY` and `NO_PROXY` give it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tunnelling {
    pub proxy: String,
    pub except: String,
}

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
        secrets::in_address(url.as_str()).iter().for_each(|key| secrets::hide(key));
        Ok(Self { url, choice: Choice::Named, tunnelling: None })
    }

    pub(super) fn openai() -> Result<Self> {
        Self::parse(OPENAI.address)
    }

    pub(super) fn anthropic() -> Result<Self> {
        Self::parse(ANTHROPIC.address)
    }

    pub(super) fn vertex() -> Result<Self> {
        Self::parse(VERTEX)
    }

    pub(super) fn assumed(assumption: Assumption) -> Result<Self> {
        let maker = Self::parse(assumption.maker.address)?;
        Ok(Self { choice: Choice::Assumed(Box::new(assumption)), ..maker })
    }

    /// A last `/v1` is left to the agent's base URL, since some clients look for it there, or ask for
    /// paths beside it. Returns that too.
    pub(super) fn agents_own(mut self) -> (Self, &'static str) {
        self.choice = Choice::AgentsOwn;
        let path = self.url.path().trim_end_matches('/').to_owned();
        let Some(root) = path.strip_suffix("/v1") else { return (self, "") };
        self.url.set_path(root);
        (self, "/v1")
    }

    pub(super) fn is_agents_own(&self) -> bool {
        self.choice == Choice::AgentsOwn
    }

    pub(super) fn go_through(&mut self, tunnelling: Tunnelling) {
        self.tunnelling = Some(Box::new(tunnelling));
    }

    /// Whether `address` is on the same server.
    pub(super) fn is_at(&self, address: &str) -> bool {
        Url::parse(address).is_ok_and(|other| other.origin() == self.url.origin())
    }

    /// Why a request must not come here, if it must not.
    pub(super) fn objection(&self, head: &request::Parts) -> Option<String> {
        let Choice::Assumed(assumption) = &self.choice else { return None };
        let is_subscriber = self.is_at(OPENAI.address) && head.headers.contains_key(CHATGPT.1);
        assumption.objection(head).filter(|_| !is_subscriber)
    }

    /// Without the query, and with no slash at the end.
    pub fn base(&self) -> String {
        format!(
            "{}{}",
            self.url.origin().ascii_serialization(),
            self.url.path().trim_end_matches('/')
        )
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
        let is_own = self.url.host_str().is_some_and(is_loopback) && self.url.port() == Some(port);
        ensure!(!is_own, "the upstream is this proxy's own address: choose another --port");
        Ok(())
    }

    pub(super) fn target(&self, asked: &Uri, headers: &HeaderMap) -> Result<Uri> {
        let (mut base, mut path) = (self.base(), asked.path());
        let rest = path.strip_prefix("/v1").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_verbatim = self.is_agents_own();
        if base.ends_with("/v1") && !is_verbatim {
            path = rest.unwrap_or(path);
        }
        // The Vercel AI SDK wants the version in its base URL, where Anthropic's own SDK adds it.
        let lacks_version =
            !is_verbatim && !base.ends_with("/v1") && !self.version_path().is_empty();
        if lacks_version && path.split('/').nth(1) == Some("messages") {
            base += "/v1";
        }
        if self.is_at(OPENAI.address) && headers.contains_key(CHATGPT.1) {
            (base, path) = (CHATGPT.0.to_owned(), rest.unwrap_or(path));
        }
        if base == VERTEX && !is_verbatim {
            base = vertex_of(path);
        }
        let queries: Vec<_> = [self.url.query(), asked.query()].into_iter().flatten().collect();
        let mark = if queries.is_empty() { "" } else { "?" };
        Ok(format!("{base}{path}{mark}{}", queries.join("&")).parse()?)
    }

    pub(super) fn client(&self) -> Result<UpstreamClient> {
        let tls = ClientConfig::builder_with_provider(http::cryptography().into())
            .with_safe_default_protocol_versions()?;
        // Loading the system's certificates is slow.
        let tls = match self.url.scheme() {
            "https" => tls.with_platform_verifier().context("cannot set up TLS")?,
            _ => tls.with_root_certificates(RootCertStore::empty()),
        };
        let secure = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_no_client_auth())
            .https_or_http()
            .enable_http1();
        let proxies = match self.tunnelling.as_deref() {
            Some(Tunnelling { proxy, except }) => {
                Matcher::builder().https(proxy).no(except).build()
            }
            None => Matcher::from_system(),
        };
        let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        Ok(builder
            .http1_preserve_header_case(true)
            .build(secure.wrap_connector(connector(proxies))))
    }
}

/// Each of Vertex AI's regions has an address of its own, and a request's path names the region.
fn vertex_of(path: &str) -> String {
    let region = path.split('/').skip_while(|step| *step != "locations").nth(1);
    let is_name = |region: &&str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match region.filter(is_name) {
        None | Some("global") => VERTEX.to_owned(),
        Some(wide @ ("us" | "eu")) => format!("https://aiplatform.{wide}.rep.googleapis.com"),
        Some(region) => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

/// TLS goes through a company's proxy, as the agent's own would have.
fn connector(proxies: Matcher) -> Connector {
    let (mut direct, proxies) = (HttpConnector::new(), Arc::new(proxies));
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
        const OPENAI: &str = "https://api.openai.com/v1";
        let subscribed = HeaderMap::from_iter([(CHATGPT.1.try_into().unwrap(), 1.into())]);
        for (upstream, asked, headers, target) in [
            ("http://h/v1/", "/v1/messages?beta=true", None, "http://h/v1/messages?beta=true"),
            ("http://h/v1", "/v1beta/m:go", None, "http://h/v1/v1beta/m:go"),
            ("http://h/a?v=2", "/v1/../%2f?q='", None, "http://h/a/v1/../%2f?v=2&q='"),
            ("http://h", "/messages", None, "http://h/v1/messages"),
            ("http://h/v1", "/messages", None, "http://h/v1/messages"),
            (
                VERTEX,
                "/v1/locations/global/m",
                None,
                "https://aiplatform.googleapis.com/v1/locations/global/m",
            ),
            (
                VERTEX,
                "/v1/locations/us-east5/m",
                None,
                "https://us-east5-aiplatform.googleapis.com/v1/locations/us-east5/m",
            ),
            (
                VERTEX,
                "/v1/locations/a.test%2f/m",
                None,
                "https://aiplatform.googleapis.com/v1/locations/a.test%2f/m",
            ),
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
