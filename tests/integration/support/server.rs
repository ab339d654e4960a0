//! An HTTP server on loopback that answers from a script and remembers what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Delivery {
    #[default]
    Whole,
    ByteByByte,
    /// Sends the body, then nothing, and keeps the connection open.
    Stall,
    /// Closes the connection in the middle of the body.
    Break,
}

#[derive(Clone, Default)]
pub struct Response {
    pub status: u64,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub delivery: Delivery,
}

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub bytes: Vec<u8>,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn status(status: u64, body: impl ToString) -> Response {
    Response { status, body: body.to_string(), ..Response::default() }
}

pub fn chunk(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}))
}

fn stream(delta: Value) -> Response {
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100, "completion_tokens": 20}});
    status(200, format!("{}data: {end}\n\ndata: [DONE]\n\n", chunk(delta)))
}

pub fn say(text: &str) -> Response {
    stream(json!({"content": text}))
}

/// Arguments that are a string are sent as they are.
pub fn calls(calls: &[(&str, Value)]) -> Response {
    let wire = |(index, (name, arguments)): (usize, &(&str, Value))| json!({"index": index, "id": format!("call_{index}"), "function": {"name": name, "arguments": arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)}});
    stream(json!({"tool_calls": calls.iter().enumerate().map(wire).collect::<Vec<_>>()}))
}

pub fn call(name: &str, arguments: Value) -> Response {
    calls(&[(name, arguments)])
}

pub fn find_slots() -> Response {
    call("get_free_slots", json!({"date": "2030-06-04"}))
}

impl Response {
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

impl Request {
    /// The envelopes that the model is given, oldest first.
    pub fn results(&self) -> Vec<Value> {
        let results = self.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        results
            .map(|message| serde_json::from_str(message["content"].as_str().unwrap()).unwrap())
            .collect()
    }

    pub fn tools(&self) -> Vec<String> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// What the strictest servers demand of a history.
    #[track_caller]
    pub fn assert_well_formed(&self) {
        let messages = self.body["messages"].as_array().unwrap();
        let (mut unanswered, mut seen) = (Vec::new(), Vec::new());
        for (at, message) in messages.iter().enumerate() {
            assert_eq!(message["role"] == "system", at == 0, "{messages:?}");
            if message["role"] == "tool" {
                assert_eq!(message["tool_call_id"], unanswered.remove(0));
                continue;
            }
            assert!(unanswered.is_empty(), "a call has no result: {messages:?}");
            assert!(
                message["role"] != "user"
                    || ["system", "assistant"].iter().any(|role| messages[at - 1]["role"] == *role),
                "{messages:?}"
            );
            assert!(message.get("content").is_some_and(|content| content != ""
                && (!content.is_null() || message["tool_calls"][0].is_object())));
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                assert!(call["id"] != "" && !seen.contains(&call["id"]), "{messages:?}");
                assert!(
                    serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap())
                        .unwrap()
                        .is_object()
                );
                seen.push(call["id"].clone());
                unanswered.push(call["id"].clone());
            }
        }
        assert!(unanswered.is_empty());
    }
}

impl Server {
    /// After the script, it says "All done."
    pub fn scripted(script: Vec<Response>) -> Self {
        Self::answering(move |number, _| {
            script.get(number).cloned().unwrap_or_else(|| say("All done."))
        })
    }

    pub fn answering(answer: impl Fn(usize, &Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read(&connection)?;
                    let number = {
                        let mut requests = requests.lock().unwrap();
                        requests.push(request.clone());
                        requests.len() - 1
                    };
                    write(connection, answer(number, &request))
                });
            }
        });
        server
    }

    pub fn flags(&self) -> String {
        format!("--model test-model --base-url {}/v1", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.requests().pop().expect("a request")
    }
}

fn read(connection: &TcpStream) -> std::io::Result<Request> {
    let (mut reader, mut head) = (BufReader::new(connection), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request { head, body: serde_json::from_slice(&body).unwrap_or_default(), bytes: body })
}

pub fn compressed(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match encoding {
        "gzip" => flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed),
        "deflate" => {
            flate2::read::ZlibEncoder::new(bytes, Default::default()).read_to_end(&mut packed)
        }
        "zstd" => return zstd::encode_all(bytes, 0).unwrap(),
        // One uncompressed block, and an empty last one.
        "br" => {
            return [&((bytes.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], bytes, &[3]]
                .concat();
        }
        _ => return bytes.to_vec(),
    }
    .unwrap();
    packed
}

fn write(mut connection: TcpStream, response: Response) -> std::io::Result<()> {
    connection.set_nodelay(true)?;
    let headers: String =
        response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    write!(
        connection,
        "HTTP/1.1 {} X\r\n{headers}connection: close\r\ntransfer-encoding: chunked\r\n\r\n",
        response.status
    )?;
    let encoding = response.headers.iter().find(|(name, _)| name == "content-encoding");
    let body = compressed(encoding.map_or("", |(_, encoding)| encoding), response.body.as_bytes());
    for piece in body.chunks(if response.delivery == Delivery::ByteByByte { 1 } else { 1 << 20 }) {
        connection
            .write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())?;
    }
    match response.delivery {
        Delivery::Stall => connection.read(&mut [0]).map(drop),
        Delivery::Break => Ok(()),
        _ => connection.write_all(b"0\r\n\r\n"),
    }
}
