//! Sends a notice through the user's SMTP server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use lettre::message::header::ContentType;
use lettre::message::{MultiPart, SinglePart};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use serde::Deserialize;

use super::Notice;
use super::office::Office;
use crate::support::{secrets, text};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    pub host: String,
    port: Option<u16>,
    #[serde(default)]
    security: Security,
    /// Default: the office's organizer.
    from: Option<String>,
    username_env: Option<String>,
    password_env: Option<String>,
    /// A certificate authority to trust, for a server with a private one.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Security {
    #[default]
    Starttls,
    Tls,
    None,
}

pub struct Mailer<'a> {
    settings: &'a Smtp,
    tls: Option<TlsParameters>,
}

pub struct MailFailure {
    pub cause: String,
    /// The connection broke after the mail was on its way.
    pub in_doubt: bool,
}

impl Smtp {
    pub fn credentials(&self) -> Option<Credentials> {
        let password =
            secrets::credential(self.password_env.as_deref().unwrap_or("SKILLDECK_SMTP_PASSWORD"))?;
        Some(Credentials::new(
            std::env::var(self.username_env.as_deref().unwrap_or("SKILLDECK_SMTP_USERNAME"))
                .ok()?,
            password,
        ))
    }

    pub(super) fn mailer(&self) -> Result<Mailer<'_>> {
        if self.security == Security::None {
            let is_local = self.host == "localhost"
                || self.host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
            if self.credentials().is_some() && !is_local {
                bail!(
                    "the SMTP password would cross the network unencrypted: set smtp.security to starttls or tls"
                );
            }
            return Ok(Mailer { settings: self, tls: None });
        }
        let mut tls = TlsParameters::builder(self.host.clone());
        if let Some(file) = &self.ca_file {
            tls = tls.add_root_certificate(Certificate::from_pem(
                &std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
            )?);
        }
        Ok(Mailer { settings: self, tls: Some(tls.build()?) })
    }
}

/// Relays refuse a client that calls itself `[127.0.0.1]`, or by a name that is no domain, as a
/// laptop's is. So we give the sender's domain.
fn greeting(message: &lettre::Message) -> ClientId {
    let domain = message.envelope().from().map(|sender| sender.domain());
    // The URL parser spells a domain in ASCII.
    let url = domain.and_then(|domain| reqwest::Url::parse(&format!("http://{domain}")).ok());
    url.and_then(|url| Some(ClientId::Domain(url.domain()?.to_owned()))).unwrap_or_default()
}

impl Mailer<'_> {
    pub fn sender(&self, office: &Office) -> String {
        self.settings.from.clone().unwrap_or_else(|| office.organizer.clone())
    }

    /// Connecting is a step of its own, because a failure there certainly sent nothing.
    async fn connect(&self, hello: ClientId) -> Result<AsyncSmtpConnection> {
        let Smtp { host, port, security, .. } = self.settings;
        let port = port.unwrap_or(match security {
            Security::Starttls => 587,
            Security::Tls => 465,
            Security::None => 25,
        });
        let implicit = self.tls.clone().filter(|_| *security == Security::Tls);
        let mut connection = AsyncSmtpConnection::connect_tokio1(
            (host.as_str(), port),
            None,
            &hello,
            implicit,
            None,
        )
        .await?;
        if let Some(tls) = self.tls.clone().filter(|_| *security == Security::Starttls) {
            connection.starttls(tls, &hello).await?;
        }
        if let Some(credentials) = self.settings.credentials() {
            connection
                .auth(DEFAULT_MECHANISMS, &credentials)
                .await
                .map_err(|error| anyhow!("the server refused the credentials: {error}"))?;
        }
        Ok(connection)
    }

    pub async fn send(
        &self,
        from: &str,
        notice: &Notice,
        calendar: &str,
    ) -> Result<(), MailFailure> {
        let prepare = async {
            let kind = ContentType::parse(&format!(
                "text/calendar; charset=utf-8; method={}",
                notice.method
            ))?;
            let parts = MultiPart::alternative()
                .singlepart(SinglePart::plain(notice.body.clone()))
                .singlepart(SinglePart::builder().header(kind).body(calendar.to_owned()));
            let message = lettre::Message::builder()
                .message_id(None)
                .from(from.parse()?)
                .to(notice.to.parse()?)
                .subject(&notice.subject)
                .multipart(parts)?;
            let connection =
                tokio::time::timeout(Duration::from_secs(15), self.connect(greeting(&message)))
                    .await
                    .context("no answer in 15 s")?;
            anyhow::Ok((message, connection?))
        };
        let refusal = |cause: String, in_doubt| MailFailure {
            cause: text::clip(&secrets::redact(&format!("{}: {cause}", self.settings.host)), 200),
            in_doubt,
        };
        let (message, mut connection) =
            prepare.await.map_err(|error| refusal(error.to_string(), false))?;
        let sent = connection.send(message.envelope(), &message.formatted()).await;
        sent.map_err(|error| {
            refusal(error.to_string(), error.status().is_none() && !error.is_client())
        })?;
        let _ = tokio::time::timeout(Duration::from_secs(1), connection.quit()).await;
        Ok(())
    }
}
