//! The flags that work before or after any command.

use std::num::NonZeroUsize;
use std::path::PathBuf;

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
    /// How to speak to it [default: chat, or the own one of --provider openai or anthropic]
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
}
