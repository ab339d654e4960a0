"""A server for Messages and Responses that refuses what the real services refuse.

Its rules come from the makers' documentation; test_strict.py proves it with their SDKs.
"""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import streams

BINDING_BETA = "thinking-binding-controls-2026-08-01"
NAME = re.compile(r"[a-zA-Z0-9_-]+")
THINKING = ("thinking", "redacted_thinking")
COMMON_FIELDS = {"model", "tools", "tool_choice", "stream", "metadata"}
MESSAGES_FIELDS = COMMON_FIELDS | {"messages", "max_tokens", "system", "thinking"}
MESSAGES_FIELDS |= {"output_config"}
# The beta without which each field of a request, or of a message, is unknown.
BETA_FIELDS = {
    "context_management": "context-management-2025-06-27",
    "safeguards": "dangerous-tool-use-2026-09-03",
}
BETA_MESSAGE_FIELDS = {"output_config": "per-turn-control-2026-07-01"}
RESPONSES_FIELDS = COMMON_FIELDS | {"input", "instructions", "store", "include"}


class Refusal(Exception):
    pass


def require(holds, message, status=400, code=None):
    if not holds:
        raise Refusal(status, message, code)


def seal(*content):
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prefix(body, before):
    """What a signature is bound to."""
    messages = [
        [message["role"], [b for b in blocks(message) if b["type"] not in THINKING]]
        for message in body["messages"][:before]
    ]
    return seal(body.get("system"), body.get("tools"), messages)


def check_fields(headers, body):
    betas = [beta.strip() for beta in (headers["anthropic-beta"] or "").split(",")]
    for beta in (beta for beta in betas if beta.startswith(("oauth-", "retired-"))):
        require(False, f"Unexpected value(s) `{beta}` for the `anthropic-beta` header.")
    extra = "Extra inputs are not permitted"
    for field in sorted(body.keys() - MESSAGES_FIELDS):
        require(BETA_FIELDS.get(field) in betas, f"{field}: {extra}")
    for at, message in enumerate(body["messages"]):
        for field in message.keys() - {"role", "content"}:
            is_known = BETA_MESSAGE_FIELDS.get(field) in betas
            require(is_known, f"messages.{at}.{field}: {extra}")


def check_messages(headers, body):
    """Returns how many thinking blocks it dropped."""
    require(headers["x-api-key"] or headers["authorization"], "no key was sent", 401)
    require(headers["anthropic-version"], "anthropic-version: header is required")
    check_fields(headers, body)
    require("max_tokens" in body, "max_tokens: Field required")
    choice = body.get("tool_choice", {}).get("type")
    require(choice not in ("any", "tool"), "tool_choice: a tool cannot be forced")
    for tool in body.get("tools", []):
        require(NAME.fullmatch(tool.get("name", "")), "tools: name is not valid")
        schema = tool.get("input_schema", {})
        require(schema.get("type") == "object", "tools: input_schema is required")
    require(body["messages"][-1]["role"] != "assistant", "prefill is not supported")
    unanswered, seen = [], set()
    for message in body["messages"]:
        require(blocks(message), "messages: content must not be empty")
        for block in blocks(message):
            if block["type"] == "tool_result":
                require(block["tool_use_id"] in unanswered, "unexpected tool_use_id")
                unanswered.remove(block["tool_use_id"])
                continue
            require(not unanswered, "tool_use ids were found without tool_result")
            if block["type"] == "text":
                require(block["text"].strip(), "text blocks must not be empty")
        require(not unanswered, "tool_use ids were found without tool_result")
        for call in (b for b in blocks(message) if b["type"] == "tool_use"):
            require(NAME.fullmatch(call["id"]), "tool_use.id does not match pattern")
            require(call["id"] not in seen, "tool_use ids must be unique")
            require(isinstance(call["input"], dict), "input must be a dictionary")
            seen.add(call["id"])
            unanswered.append(call["id"])
    return check_signatures(headers, body)


def check_signatures(headers, body):
    binding = body.get("thinking", {}).get("block_binding")
    has_beta = BINDING_BETA in (headers["anthropic-beta"] or "")
    require(has_beta or not binding, "block_binding: Extra inputs are not permitted")
    may_drop = binding == {"prefix_mismatch_behavior": "drop_block"}
    dropped = 0
    for at, message in enumerate(body["messages"]):
        for block in (b for b in blocks(message) if b["type"] == "thinking"):
            own, _, bound = block.get("signature", "").partition(".")
            invalid = "Invalid `signature` in `thinking` block."
            require(own == seal(block["thinking"]), invalid)
            dropped += bound != prefix(body, at)
            require(
                may_drop or not dropped,
                f"{invalid} The block is bound to a different conversation. "
                "Set `thinking.block_binding.prefix_mismatch_behavior`.",
            )
    return dropped


def check_responses(headers, body):
    require(headers["authorization"], "Missing bearer authentication", 401)
    for field in body.keys() - RESPONSES_FIELDS:
        require(False, f"Unknown parameter: '{field}'.")
    for tool in body.get("tools", []):
        require(NAME.fullmatch(tool.get("name", "")), "Missing 'tools[0].name'.")
    unanswered, reasoned = [], False
    for item in [] if isinstance(body["input"], str) else body["input"]:
        kind = item.get("type", "message")
        if kind == "reasoning":
            secret = item.get("encrypted_content")
            require(secret, "Items are not persisted when `store` is false.", 404)
            code = "invalid_encrypted_content"
            require(secret == seal(item["id"]), "It cannot be verified.", code=code)
            reasoned = True
        elif kind == "function_call":
            require(len(item["call_id"]) <= 64, "call_id: string too long")
            require(isinstance(item["arguments"], str), "arguments: expected a string")
            needs_reasoning = item.get("id", "").startswith("fc_reasoned")
            require(reasoned or not needs_reasoning, "Its 'reasoning' item is missing.")
            unanswered.append(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in unanswered, "No tool call found for the output.")
            unanswered.remove(item["call_id"])
            reasoned = False
        else:
            require(kind == "message", f"Invalid value: '{kind}'.")
    require(not unanswered, "No tool output found for the function call.")


def message_content(parts, number, body):
    bound = prefix(body, len(body["messages"]))
    for at, (kind, text, *arguments) in enumerate(parts):
        if kind == "think":
            signature = f"{seal(text)}.{bound}"
            yield {"type": "thinking", "thinking": text, "signature": signature}
        elif kind == "say":
            yield {"type": "text", "text": text}
        else:
            yield streams.tool_use(f"toolu_{number}_{at}", text, *arguments)


def response_output(parts, number):
    mark = "reasoned" if any(part[0] == "think" for part in parts) else "plain"
    for at, (kind, text, *arguments) in enumerate(parts):
        place = f"{number}_{at}"
        if kind == "think":
            yield streams.reasoning(f"rs_{place}", text, seal(f"rs_{place}"))
        elif kind == "say":
            yield streams.message(f"msg_{place}", text)
        else:
            call = streams.function_call(f"call_{place}", text, json.dumps(*arguments))
            yield call | {"id": f"fc_{mark}_{place}"}


class Provider(ThreadingHTTPServer):
    """Answers from `script`, and then says "Done."

    A reply is a list of ("think", text), ("say", text) and ("call", name, arguments),
    or else a fixture's response, which is sent as it is.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.refused, self.dropped = [], [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path, headers, body):
        if path.startswith("/v1/messages"):
            self.dropped.append(check_messages(headers, body))
        else:
            require(path == "/v1/responses", "Not found", 404)
            check_responses(headers, body)
        self.requests.append(body)
        parts = self.script.pop(0) if self.script else [("say", "Done.")]
        if isinstance(parts, dict):
            return parts["status"], parts["body"]
        if path == "/v1/responses":
            output = list(response_output(parts, len(self.requests)))
            return 200, streams.sse(streams.response_events(output))
        content = list(message_content(parts, len(self.requests), body))
        return 200, streams.sse(streams.message_events(content))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            status, answer = self.server.answer(self.path, self.headers, body)
        except Refusal as refusal:
            status, message, code = refusal.args
            self.server.refused.append(message)
            error = {"type": "invalid_request_error", "message": message, "code": code}
            answer = json.dumps({"type": "error", "error": error})
        is_json = answer.startswith("{")
        self.send_response(status)
        self.send_header(
            "content-type", "application/json" if is_json else "text/event-stream"
        )
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass
