//! Other programs' files of tools and of MCP servers. `docs/servers.md` has the table.

mod entry;
mod lists;
mod server;
mod syntax;
mod tools;
mod unread;

use std::path::Path;

use anyhow::{Result, bail};

pub use server::{Remote, Server, ServerList, StdioServer, Transport};
pub(super) use syntax::{Document, Spelling};
pub use tools::{find, served, with_text};
pub use unread::Unread;

use super::Loaded;
use crate::support::files;

pub enum ToolFile {
    Definitions(Loaded),
    Servers(ServerList),
}

pub fn read(path: &Path) -> Result<ToolFile> {
    files::load(path, |source| {
        let document = Document::parse(source, path)?;
        if document.root.get("openapi").or(document.root.get("swagger")).is_some() {
            bail!(
                "this is an OpenAPI description, which is not read: give a list of tool definitions, or an MCP server that serves this API"
            );
        }
        match lists::read(&document, path)? {
            Some(servers) => Ok(ToolFile::Servers(servers)),
            None => tools::read(&document, path).map(ToolFile::Definitions),
        }
    })
}
