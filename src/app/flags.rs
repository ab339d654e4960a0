//! The flags that work before or after any command.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use crate::host::{ServerFile, Snapshot};
use crate::model::LocalServer;
use crate::router::{Offer, Recall};
use crate::wire::Protocol;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Flags {
    /// A folder of skills, a file of tools or MCP servers, or `builtin`. Repeatable [default: ./skills, else builtin]
    #[arg(long, global = true, value_name = "PATH")]
    pub skills: Vec<PathBuf>,
    /// The model to ask. With none, the rule-based offline model answers. `eval` takes several
    #[arg(long, global = true, value_name = "NAME")]
    pub model: Vec<String>,
    /// The model's server, ending in /v1 [default: $OPENAI_BASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<String>,
    /// A preset for the endpoint and its key, such as ollama, deepseek or openrouter
    #[arg(long, global = true, value_name = "NAME")]
    pub provider: Option<String>,
    /// Start llama-server on a .gguf file or a Hugging Face name, and ask that [default: Qwen3 4B]
    #[arg(long, global = true, value_name = "MODEL", num_args = 0..=1, default_missing_value = LocalServer::DEFAULT_MODEL)]
    pub local: Option<String>,
    /// How to speak to it [default: responses at api.openai.com, messages for --provider anthropic, or else chat]
    #[arg(long, global = true, value_name = "NAME")]
    pub protocol: Option<Protocol>,
    /// Approve sensitive calls
    #[arg(long, short, global = true)]
    pub yes: bool,
    /// Confine every command and local MCP server that does not say for itself
    #[arg(long, global = true)]
    pub sandbox: bool,
    /// Run reads, and only plan writes
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Which skills to offer [default: auto]
    #[arg(long, global = true, value_name = "MODE", hide_possible_values = false)]
    pub recall: Option<Recall>,
    /// How to offer them [default: tools]
    #[arg(long, global = true, value_name = "FORM")]
    pub offer: Option<Offer>,
    /// How many skills to recall [default: 10]
    #[arg(long, global = true, value_name = "N")]
    pub top_k: Option<NonZeroUsize>,
    /// A model's name on Hugging Face, or a folder [default: all-MiniLM-L6-v2]
    #[arg(long, global = true, value_name = "NAME")]
    pub embedding_model: Option<String>,
    /// A named subset of the skills, from the settings
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Only skills with this tag or domain. Repeatable
    #[arg(long = "tag", global = true, value_name = "TAG")]
    pub tags: Vec<String>,
    /// Where the calendar, conversations and logs live [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The settings file [default: ./skilldeck.toml, then the user's]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Pin the clock, as in 2030-06-03T09:00:00
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<String>,
    /// A time zone, such as UTC or Asia/Shanghai
    #[arg(long, global = true, value_name = "NAME")]
    pub timezone: Option<String>,
    /// dark, light, high-contrast, terminal, or a theme file
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// Machine-readable standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// What the agent that the command line names would send.
    #[arg(skip)]
    pub agent: Option<Arc<Snapshot>>,
    /// That agent also answers the experiments: `--via`.
    #[arg(skip)]
    pub agent_answers: bool,
    /// Where `skills` are that agent's, the servers in them that it starts. No others are started.
    #[arg(skip)]
    pub agents_servers: Option<Vec<ServerFile>>,
}

/// One word of a shell's command line.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}

impl Flags {
    /// The flags that give a later command the same skills, model and requests.
    pub(super) fn for_an_experiment(&self) -> String {
        fn name(value: Option<impl clap::ValueEnum>) -> Option<String> {
            Some(value?.to_possible_value()?.get_name().to_owned())
        }
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        // An agent's own skills are found again, and `--local` has filled in its server.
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
