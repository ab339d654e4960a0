//! Someone else's agent, as raw HTTP, and a `watch` for it to go through.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::thread::JoinHandle;

use serde_json::{Value, json};

use super::{Output, Sandbox, Server, Terminal};

pub struct Exchange {
    pub head: String,
    connection: BufReader<TcpStream>,
}

/// `headers` are whole lines. Returns once the response's head has come.
pub fn send(address: &str, line: &str, headers: &[&str], body: &[u8]) -> Exchange {
    let own_host = format!("Host: {address}");
    let host = headers.iter().all(|header| !header.starts_with("Host")).then_some(&*own_host);
    let headers: String =
        headers.iter().copied().chain(host).map(|line| format!("{line}\r\n")).collect();
    let mut connection = TcpStream::connect(address).unwrap();
    connection.set_read_timeout(Some(std::time::Duration::from_secs(45))).unwrap();
    let head = format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    // A refusal can come before all is sent.
    let _ = connection.write_all(&[head.as_bytes(), body].concat());
    let (mut connection, mut head) = (BufReader::new(connection), String::new());
    while connection.read_line(&mut head).unwrap() > 2 {}
    Exchange { head, connection }
}

pub fn ask(address: &str, headers: &[&str], body: &Value) -> Exchange {
    send(address, "POST /v1/chat/completions", headers, body.to_string().as_bytes())
}

/// A chat request that offers `weigh {grams}` and `pour`.
pub fn kitchen(system: &str, said: &[Value]) -> Value {
    let grams = json!({"type": "object", "required": ["grams"], "properties": {"grams": {"type": "integer"}}});
    let tool = |name: &str, description: &str, parameters: Value| json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}});
    let tools =
        [tool("weigh", "Scales.", grams), tool("pour", "Pours.", json!({"type": "object"}))];
    let system = [json!({"role": "system", "content": system})];
    json!({"model": "m", "stream": true, "novel": 1, "messages": ([&system, said].concat()), "tools": tools})
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// The user's message, a call of `weigh`, and its result.
pub fn weighed(text: &str, result: &str) -> Vec<Value> {
    let call = json!({"id": "call_0", "type": "function", "function": {"name": "weigh", "arguments": "{\"grams\":5}"}});
    vec![
        user(text),
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "call_0", "content": result}),
    ]
}

impl Exchange {
    pub fn status(&self) -> u16 {
        self.head.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// The next piece of a chunked body: empty at its end, and `None` if it broke off.
    pub fn piece(&mut self) -> Option<Vec<u8>> {
        let mut size = String::new();
        self.connection.read_line(&mut size).ok()?;
        let mut piece = vec![0; usize::from_str_radix(size.trim(), 16).ok()? + 2];
        self.connection.read_exact(&mut piece).ok()?;
        piece.truncate(piece.len() - 2);
        Some(piece)
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let length =
            self.head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let Some(length) = length else {
            return std::iter::from_fn(|| {
                Some(self.piece().unwrap()).filter(|piece| !piece.is_empty())
            })
            .flatten()
            .collect();
        };
        let mut body = vec![0; length];
        self.connection.read_exact(&mut body).unwrap();
        body
    }

    pub fn text(&mut self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }
}

pub struct Proxy {
    pub address: String,
    child: Child,
    events: Option<JoinHandle<String>>,
}

impl Sandbox {
    pub fn watch(&self, upstream: &str) -> Proxy {
        let mut child =
            self.command(&format!("watch --json --port 0 --upstream {upstream}")).spawn().unwrap();
        let (mut stdout, mut first) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut first).unwrap();
        let first: Value = first.parse().unwrap();
        assert_eq!(first["type"], "listening");
        let address = first["url"].as_str().unwrap().strip_prefix("http://").unwrap().to_owned();
        Proxy {
            address,
            child,
            events: Some(std::thread::spawn(|| std::io::read_to_string(stdout).unwrap())),
        }
    }

    /// The workbench on live traffic, and its address.
    pub fn watch_on_screen(&self, server: &Server, flags: &str) -> (Terminal, String) {
        let terminal = self.open(&format!("watch --upstream {} {flags}", server.url));
        terminal.sees("OPENAI_BASE_URL=");
        let screen = terminal.screen();
        let address = screen.split("http://").nth(1).unwrap().split_whitespace().next().unwrap();
        (terminal, address.to_owned())
    }

    /// The requests of each stored conversation, ordered by their first query.
    pub fn all_picks(&self) -> Vec<Value> {
        let traces = self.files("data/traces");
        let picks = |path: &std::path::PathBuf| {
            self.run(&format!("trace picks {} --json", path.display())).exits(0).json()["requests"]
                .take()
        };
        let mut all: Vec<_> = traces.iter().map(picks).collect();
        all.sort_by_key(|requests| requests[0]["query"].to_string());
        all
    }
}

impl Proxy {
    pub fn stop(mut self) -> Output {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        let stderr = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        let stdout = self.events.take().unwrap().join().unwrap();
        Output { code: self.child.wait().unwrap().code().unwrap_or(-1), stdout, stderr }.exits(0)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
