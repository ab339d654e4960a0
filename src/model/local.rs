//! A `llama-server` of our own, on a free loopback port. It ends when this is dropped.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::process::{self, ProcessTree};
use crate::support::{files, http, text};

const PROGRAM: &str = "llama-server";
/// A download says nothing while it lasts.
const LONGEST_SILENCE: Duration = Duration::from_secs(3600);
const HEALTH_CHECK: Duration = Duration::from_millis(200);
const LINES_KEPT: usize = 4;

pub struct LocalServer {
    pub name: String,
    pub base_url: String,
    _process: ProcessTree,
}

impl LocalServer {
    /// Small enough for a laptop (2.5 GB), trained to call tools, and answers without thinking first.
    pub const DEFAULT_MODEL: &str = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M";

    /// The context, in tokens, for a request of this many bytes and its reply.
    pub fn context_for(request_bytes: usize) -> usize {
        // Agents' requests have about 3.6 bytes to a token.
        const BYTES_PER_TOKEN: usize = 3;
        const REPLY: usize = 4096;
        (request_bytes / BYTES_PER_TOKEN + REPLY).next_multiple_of(4096).clamp(16_384, 262_144)
    }

    /// Returns once it answers. `progress` gets each line that it prints until then.
    pub async fn start(model: &str, context: usize, progress: impl Fn(&str)) -> Result<Self> {
        let (flag, source, name) = source(model)?;
        let program = which::which(PROGRAM).ok().context(
            "--local needs `llama-server` on your path. Install llama.cpp: `brew install llama.cpp`, \
             `winget install llama.cpp` or `conda install -c conda-forge llama.cpp`",
        )?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut command = process::command(program);
        command.args([flag, &source, "--alias", &name, "--jinja"]);
        command.args(["--host", "127.0.0.1", "--port", &address.port().to_string()]);
        // A model's whole context can take more memory than its weights.
        if std::env::var_os("LLAMA_ARG_CTX_SIZE").is_none() {
            command.args(["--ctx-size", &context.to_string()]);
        }
        // Its slots would share that context, and overflow it together. With one, requests take turns.
        if std::env::var_os("LLAMA_ARG_N_PARALLEL").is_none() {
            command.args(["--parallel", "1"]);
        }
        let (mut process, mut pipes) = ProcessTree::spawn(command)?;
        tokio::spawn(
            async move { tokio::io::copy(&mut pipes.stdout, &mut tokio::io::sink()).await },
        );

        let (mut lines, mut last) = (BufReader::new(pipes.stderr).split(b'\n'), VecDeque::new());
        let mut ready = std::pin::pin!(answers(format!("http://{address}/health")));
        loop {
            let line = tokio::select! {
                ready = &mut ready => break ready?,
                line = tokio::time::timeout(LONGEST_SILENCE, lines.next_segment()) => line,
            };
            let Some(line) = line.context("llama-server has said nothing for an hour")?? else {
                let status = process.finish().await?;
                bail!("llama-server ended with {status}:\n{}", Vec::from(last).join("\n"));
            };
            let line = text::clip(&String::from_utf8_lossy(&line), 300);
            progress(&line);
            last.push_back(line);
            last.drain(..last.len().saturating_sub(LINES_KEPT));
        }
        // It would stall on a full pipe.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
        Ok(Self { name, base_url: format!("http://{address}/v1"), _process: process })
    }
}

/// The server's flag for this kind of source, its value, and a short name for the model.
fn source(model: &str) -> Result<(&'static str, String, String)> {
    let path = files::with_home(model);
    if path.is_file() {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(("--model", std::path::absolute(&path)?.to_string_lossy().into_owned(), name));
    }
    let is_file_name = Path::new(model).extension().is_some_and(|ending| ending == "gguf");
    match text::pattern(r"^\w[\w.-]*/([\w.-]+)(:[\w.-]+)?$").captures(model) {
        _ if is_file_name => bail!("there is no file {}", path.display()),
        Some(parts) => Ok(("--hf-repo", model.to_owned(), parts[1].to_owned())),
        None => bail!(
            "--local takes a .gguf file or a Hugging Face name such as {}, not `{model}`",
            LocalServer::DEFAULT_MODEL
        ),
    }
}

async fn answers(health: String) -> Result<()> {
    let client = http::client_for(&health)?;
    loop {
        let response = client.get(&health).timeout(Duration::from_secs(5)).send().await;
        if response.is_ok_and(|response| response.status().is_success()) {
            return Ok(());
        }
        tokio::time::sleep(HEALTH_CHECK).await;
    }
}
