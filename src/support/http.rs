//! HTTP clients and their errors.

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds much sooner")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);

/// Comes before any client is built, by us or by a library.
pub fn choose_cryptography() {
    // It fails only when it has been done before.
    let _ = cryptography().install_default();
}

pub fn builder() -> reqwest::ClientBuilder {
    choose_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("skilldeck/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

/// Whether an address is on this machine.
pub fn is_local(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<std::net::IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost",
    }
}

/// A client for one server.
pub fn client_for(url: &str) -> reqwest::Result<reqwest::Client> {
    let builder = builder()
        // A redirect to another server would carry secret headers with it.
        .redirect(reqwest::redirect::Policy::custom(|attempt| {
            let same_server =
                attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
            if same_server && attempt.previous().len() < 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        }));
    // A company's proxy cannot reach this machine's loopback, and must not see what goes there.
    let is_local = reqwest::Url::parse(url).is_ok_and(|url| is_local(&url));
    let builder = if is_local { builder.no_proxy() } else { builder };
    // Loading the system's certificates would take longer than all the rest of start-up.
    if url.starts_with("http://") { builder.tls_certs_only([]).build() } else { builder.build() }
}

/// The innermost cause, which is the informative one, and never holds the URL or its secrets.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Reads a whole body, or `None` once it passes `limit`.
pub async fn read_body(
    mut response: reqwest::Response,
    limit: usize,
) -> reqwest::Result<Option<String>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(encoding_rs::UTF_8.decode(&body).0.into_owned()))
}
