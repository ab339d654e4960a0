//! OpenAI's and Anthropic's own APIs, where a client goes when nothing names another address.

use hyper::http::{Method, request};

#[derive(Debug, PartialEq)]
pub struct Maker {
    pub address: &'static str,
    /// What its SDK wants after the address, in a base URL.
    pub path: &'static str,
    /// The variables for a base URL: its SDK's own, and then those of LangChain and LiteLLM.
    pub addresses: &'static [&'static str],
    pub keys: &'static [&'static str],
    /// Each key that it issues has one of these in it.
    marks: &'static [&'static str],
}

pub const OPENAI: Maker = Maker {
    address: "https://api.openai.com",
    path: "/v1",
    addresses: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    keys: &["OPENAI_API_KEY"],
    marks: &["sk-proj-", "sk-svcacct-", "sk-admin-", "T3BlbkFJ"],
};

pub const ANTHROPIC: Maker = Maker {
    address: "https://api.anthropic.com",
    path: "",
    addresses: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"],
    keys: &["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    marks: &["sk-ant-"],
};

/// How the keys of well-known providers start.
const OTHERS_KEYS: [&str; 9] =
    ["sk-ant-", "sk-or-", "gsk_", "xai-", "AIza", "hf_", "nvapi-", "pplx-", "csk-"];

/// That the agent would have gone to a maker, since we found no other address. It may have one that
/// we cannot see, so each request has to bear this out.
#[derive(Clone, Debug, PartialEq)]
pub struct Assumption {
    pub maker: &'static Maker,
    /// What the agent has in the maker's own variables.
    pub keys: Vec<String>,
}

impl Assumption {
    /// Why a request must not go to the maker, if it must not.
    pub fn objection(&self, head: &request::Parts) -> Option<String> {
        let header = |name| head.headers.get(name)?.to_str().ok()?.trim().rsplit(' ').next();
        let keys: Vec<_> = ["authorization", "x-api-key"].into_iter().filter_map(header).collect();
        let is_makers = |key: &&str| {
            self.maker.marks.iter().any(|mark| key.contains(mark))
                || self.keys.iter().any(|own| own.trim() == *key)
                    && !OTHERS_KEYS.iter().any(|start| key.starts_with(start))
        };
        let is_for_azure = head.headers.contains_key("api-key")
            || head.uri.query().is_some_and(|query| query.contains("api-version="));
        // A client may open its connection early with a HEAD, which has no key.
        let is_keyless = keys.is_empty() && head.method != Method::HEAD;
        let fits = !is_for_azure && !is_keyless && keys.iter().all(is_makers);
        (!fits).then(|| {
            format!(
                "it does not seem meant for {}, and no other address was found. Set {} to the address that the agent uses, or pass --upstream URL",
                self.maker.address, self.maker.addresses[0]
            )
        })
    }
}
