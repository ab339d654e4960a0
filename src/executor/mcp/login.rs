//! OAuth for remote servers: the sign-in in a browser, and the tokens that it leaves.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpListener;

use crate::skill::dialects::{Server, Transport};
use crate::support::{files, fingerprint, http, secrets};

const LONGEST_SIGN_IN: Duration = Duration::from_secs(300);
const CALLBACK: &str = "/callback";

/// One file for each server's address, so that a token goes to no other.
#[derive(Clone)]
pub struct Logins(PathBuf);

#[derive(Default, Serialize, Deserialize)]
struct StoredLogin {
    credentials: Option<StoredCredentials>,
    client_secret: Option<String>,
}

struct LoginFile {
    path: PathBuf,
    client_secret: Option<String>,
}

impl Logins {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("logins"))
    }

    fn path(&self, url: &str) -> PathBuf {
        self.0.join(format!("{:.32}.json", fingerprint(url)))
    }

    /// What refreshes and sends the stored token, if there is one.
    pub(super) async fn resume(&self, url: &str) -> Result<Option<AuthorizationManager>> {
        let path = self.path(url);
        let StoredLogin { credentials: Some(stored), client_secret } = read(&path)? else {
            return Ok(None);
        };
        let mut manager = manager_for(url).await?;
        manager.set_credential_store(LoginFile { path, client_secret: client_secret.clone() });
        if !manager.initialize_from_store().await.map_err(plainly)? {
            return Ok(None);
        }
        if let Some(secret) = client_secret {
            let client = OAuthClientConfig::new(stored.client_id, url).with_client_secret(secret);
            manager.configure_client(client).map_err(plainly)?;
        }
        Ok(Some(manager))
    }

    /// Whether there was a token to forget.
    pub fn forget(&self, server: &Server) -> Result<bool> {
        let path = self.path(&url_of(server)?);
        Ok(path.exists() && std::fs::remove_file(path).map(|()| true)?)
    }

    /// `show` gets the address at which the person approves.
    pub async fn sign_in(&self, server: &Server, show: impl FnOnce(&str)) -> Result<()> {
        let url = url_of(server)?;
        let Transport::Remote(remote) = &server.transport else { return Ok(()) };
        let client = &remote.client;
        let listener = TcpListener::bind(("127.0.0.1", client.callback_port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen for the browser's return")?;
        // A client that was registered by hand was told `localhost`, as other hosts have it.
        let host = if client.callback_port.is_some() { "localhost" } else { "127.0.0.1" };
        let origin = format!("http://{host}:{}", listener.local_addr()?.port());
        let redirect = format!("{origin}{CALLBACK}");

        let mut manager = manager_for(&url).await?;
        let metadata = manager.resolve_metadata().await.map_err(plainly)?.metadata;
        manager.set_metadata(metadata);
        let scopes = match &client.scopes[..] {
            [] => manager.select_initial_scopes(&[]).await,
            stated => stated.to_vec(),
        };
        let expand =
            |text: &Option<String>| text.as_ref().map(|text| server.expand(text)).transpose();
        let (id, client_secret) = match expand(&client.id)? {
            Some(id) => (id, expand(&client.secret)?),
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let advice = "cannot register with it; give its entry `oauth.clientId`, or a token in `headers`";
                let registered = manager.register_client("Skilldeck", &redirect, &scopes).await;
                let registered = registered.map_err(plainly).context(advice)?;
                (registered.client_id, registered.client_secret)
            }
        };
        // Without this, no scope at all would be taken to mean every scope.
        let request = AuthorizationRequest::new(&redirect).with_initial_scope_selection();
        let mut request = request.with_scopes(scopes).with_preregistered_client(id);
        if let Some(secret) = &client_secret {
            request = request.with_client_secret(secret);
        }
        manager.set_credential_store(LoginFile { path: self.path(&url), client_secret });
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| plainly(error))?;

        let address = reqwest::Url::parse(session.get_authorization_url())?;
        let state = parameter(&address, "state");
        show(address.as_str());
        let returned =
            tokio::time::timeout(LONGEST_SIGN_IN, browsers_return(listener, origin, state)).await;
        let returned = returned.context("nobody approved within five minutes")??;
        if let Some(refusal) = parameter(&returned, "error") {
            bail!(
                "it was refused: {}",
                parameter(&returned, "error_description").unwrap_or(refusal)
            );
        }
        session.handle_callback_url(returned.as_str()).await.map_err(plainly)?;
        Ok(())
    }
}

fn url_of(server: &Server) -> Result<String> {
    match &server.transport {
        Transport::Remote(remote) => server.expand(&remote.url),
        _ => bail!("it has no `url`, and only a remote server takes a sign-in"),
    }
}

async fn manager_for(url: &str) -> Result<AuthorizationManager> {
    http::choose_cryptography();
    AuthorizationManager::new_allowing_private_addresses(url).await.map_err(plainly)
}

fn plainly(error: AuthError) -> anyhow::Error {
    anyhow!(http::cause(&error))
}

fn parameter(url: &reqwest::Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// A browser also asks for icons, and opens connections that it never uses.
async fn browsers_return(
    listener: TcpListener,
    origin: String,
    state: Option<String>,
) -> Result<reqwest::Url> {
    let (returned, mut returns) = tokio::sync::mpsc::unbounded_channel();
    loop {
        let stream = tokio::select! {
            Some(url) = returns.recv() => return Ok(url),
            accepted = listener.accept() => accepted?.0,
        };
        let (origin, state, returned) = (origin.clone(), state.clone(), returned.clone());
        tokio::spawn(async move {
            let ours = std::sync::OnceLock::new();
            let answer = service_fn(|request: hyper::Request<_>| {
                let url = reqwest::Url::parse(&format!("{origin}{}", request.uri())).ok();
                let url =
                    url.filter(|url| url.path() == CALLBACK && parameter(url, "state") == state);
                let page = match url.map(|url| ours.set(url)) {
                    Some(_) => "Skilldeck has the answer. You can close this page.",
                    None => "This is not the answer that Skilldeck is waiting for.",
                };
                std::future::ready(Ok::<_, Infallible>(hyper::Response::new(page.to_owned())))
            });
            let server = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), answer);
            let _ = server.await;
            ours.into_inner().map(|url| returned.send(url))
        });
    }
}

fn read(path: &Path) -> Result<StoredLogin> {
    files::read_record(path).inspect(hide)
}

fn hide(login: &StoredLogin) {
    let tokens = &json!(login)["credentials"]["token_response"];
    let tokens =
        ["access_token", "refresh_token"].into_iter().filter_map(|key| tokens[key].as_str());
    tokens.chain(login.client_secret.as_deref()).for_each(secrets::hide);
}

fn unstored(error: impl Into<anyhow::Error>) -> AuthError {
    AuthError::CredentialStoreError(format!("{:#}", error.into()))
}

#[async_trait]
impl CredentialStore for LoginFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(read(&self.path).map_err(unstored)?.credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let login = StoredLogin {
            credentials: Some(credentials),
            client_secret: self.client_secret.clone(),
        };
        hide(&login);
        files::write_record(&self.path, &login).map_err(unstored)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        files::write_record(&self.path, &StoredLogin::default()).map_err(unstored)
    }

    /// A refresh token may be good only once, so two processes must not both send it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = files::open_private(&self.path.with_extension("lock")).map_err(unstored)?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(unstored)?.map_err(unstored)?)))
    }
}
