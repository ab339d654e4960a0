//! The flags that work before or after any command.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use crate::host::{ServerFile, Snapshot};
use crate::model::LocalServer;
use crate::router::{Offer, Recall};
use crate::support::text::quoted;
use crate::wire::Protocol;

#[derive(Clone, Default, clap::Args)]
pub struct Flags {
    /// Load a folder of skills, a file of tools or MCP servers, or `builtin` (the bundled skills). Repeatable [default: ./skills, else builtin]
    #[arg(long, global = true, value_name = "PATH")]
    pub skills: Vec<PathBuf>,
    /// The name of the model to ask
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Vec<String>,
    /// The address of the model's server, ending in /v1 [default: $OPENAI_BASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// Use a provider's address and key, such as openai, anthropic or ollama
    #[arg(long, global = true, value_name = "NAME")]
    pub provider: Option<String>,
    /// Run a .gguf file or a Hugging Face model with llama-server [default: Qwen3 4B]
    #[arg(long, global = true, value_name = "MODEL", num_args = 0..=1, default_missing_value = LocalServer::DEFAULT_MODEL)]
    pub local: Option<String>,
    /// The server's API: chat, responses or messages [default: responses at api.openai.com, messages for --provider anthropic, else chat]
    #[arg(long, global = true, value_name = "NAME", hide_possible_values = true)]
    pub protocol: Option<Protocol>,
    /// Approve sensitive calls without asking
    #[arg(long, short, global = true)]
    pub yes: bool,
    /// Sandbox the commands and local MCP servers that have no sandbox setting
    #[arg(long, global = true)]
    pub sandbox: bool,
    /// Run the calls that read, but only plan those that write
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Which skills to offer: all, lexical (the top K by words), hybrid (by words and embeddings) or auto (all up to 20, then hybrid) [default: auto]
    #[arg(long, global = true, value_name = "MODE", hide_possible_values = true)]
    pub recall: Option<Recall>,
    /// How to offer skills: tools (one tool each) or catalog (instruction skills are listed in the system prompt) [default: tools]
    #[arg(long, global = true, value_name = "FORM", hide_possible_values = true)]
    pub offer: Option<Offer>,
    /// How many of the best-ranked skills to offer [default: 10]
    #[arg(long, global = true, value_name = "N")]
    pub top_k: Option<NonZeroUsize>,
    /// The model that ranks skills: a Hugging Face name or a folder [default: all-MiniLM-L6-v2]
    #[arg(long, global = true, value_name = "NAME")]
    pub embedding_model: Option<String>,
    /// Use only the skills of this profile in the settings
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Use only the skills with this tag or domain. Repeatable
    #[arg(long = "tag", global = true, value_name = "TAG")]
    pub tags: Vec<String>,
    /// Where conversations, the calendar and logs are stored
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The settings file [default: ./skilldeck.toml, then the user's]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Set the clock to a fixed time, such as 2030-06-03T09:00:00
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<String>,
    /// The time zone, such as UTC or Asia/Shanghai
    #[arg(long, global = true, value_name = "NAME")]
    pub timezone: Option<String>,
    /// The colours: dark, light, high-contrast, terminal or a theme file
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The request that the agent named on the command line would send.
    #[arg(skip)]
    pub agent: Option<Arc<Snapshot>>,
    /// Whether that agent also answers the experiments, as `--via` asks.
    #[arg(skip)]
    pub agent_answers: bool,
    /// If `skills` came from that agent, these are the MCP servers that it starts. We start no others.
    #[arg(skip)]
    pub agents_servers: Option<Vec<ServerFile>>,
}

impl Flags {
    /// The flags that give a later command the same skills, model and requests.
    pub(super) fn for_a_later_command(&self) -> String {
        fn name(value: Option<impl clap::ValueEnum>) -> Option<String> {
            Some(value?.to_possible_value()?.get_name().to_owned())
        }
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        // A later command finds an agent's skills by itself, so they need no flag.
        let named = self.skills.iter().filter(|_| self.agents_servers.is_none());
        let skills = named.map(|own| ("skills", Some(path(own))));
        let server = match &self.local {
            Some(model) => vec![("local", Some(model.clone()))],
            None => vec![
                ("model", self.model.last().cloned()),
                ("provider", self.provider.clone()),
                ("base-url", self.base_url.clone()),
            ],
        };
        let others = [
            ("via", self.agent_answers.then(|| "claude".into())),
            ("protocol", name(self.protocol)),
            ("offer", name(self.offer)),
            ("recall", name(self.recall)),
            ("top-k", self.top_k.map(|count| count.to_string())),
            ("embedding-model", self.embedding_model.clone()),
            ("profile", self.profile.clone()),
            ("config", self.config.as_ref().map(path)),
            ("data-dir", self.data_dir.as_ref().map(path)),
            ("now", self.now.clone()),
            ("timezone", self.timezone.clone()),
        ];
        let tags = self.tags.iter().map(|tag| ("tag", Some(tag.clone())));
        let all = skills.chain(server).chain(others).chain(tags);
        let written: String = all
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", quoted(&value?))))
            .collect();
        written + if self.sandbox { " --sandbox" } else { "" }
    }
}
