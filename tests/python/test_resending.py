"""Another agent's request, with its beta-only fields, goes to the strict mock again."""

import json
import sys

import pytest
from strict import BETA_FIELDS, BETA_MESSAGE_FIELDS

EFFORT = {"output_config": {"effort": "low"}}
BODY = {
    "model": "m",
    "max_tokens": 9,
    "stream": True,
    "messages": [
        {"role": "user", "content": "Weigh it"},
        {"role": "system", "content": "Be brief."} | EFFORT,
        {"role": "system", "content": "Be kind."} | EFFORT,
    ],
    "tools": [{"name": "weigh", "input_schema": {"type": "object"}}],
    "context_management": {"edits": []},
    "safeguards": [],
}
BETAS = [*BETA_FIELDS.values(), *BETA_MESSAGE_FIELDS.values()]
AGENT = """import os, sys, urllib.request as u
headers = {"authorization": "Bearer login-0123", "anthropic-version": "2023-06-01"}
request = u.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", headers=headers)
request.add_header("anthropic-beta", sys.argv[1])
try:
    u.urlopen(request, open("body.json", "rb").read()).read()
except u.HTTPError:
    pass
"""


@pytest.fixture
def why(deck, provider):
    deck.env |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "key-012345"}
    deck.write("body.json", json.dumps(BODY))

    def run(recording):
        provider.script = [[("call", "weigh", {})]] * 20
        provider.refused.clear()
        provider.requests.clear()
        flags = ["--from", recording, "--expect", "weigh", "--samples", "1"]
        return deck.run("why", *flags) + deck.last.stderr

    return run


def watch(deck, *betas):
    deck.run("watch", "--", sys.executable, "-c", AGENT, ",".join([*BETAS, *betas]))


def test_a_watched_request_goes_with_its_betas_but_not_its_login(deck, provider, why):
    watch(deck, "oauth-2025-04-20")
    why("last")
    assert provider.refused == [] and provider.requests[0] == BODY
    [trace] = deck.data.glob("traces/*.jsonl")
    assert "login-0123" not in trace.read_text()


def test_a_beta_that_the_server_refuses_is_dropped_and_named(deck, provider, why):
    watch(deck, "retired-1", "retired-2")
    said = why("last")
    assert "retired-1" in said and "retired-2" in said and provider.requests[0] == BODY


def test_an_imported_body_loses_the_fields_that_errors_name(provider, why):
    said = why("body.json")
    for field in ("context_management", "safeguards", "messages[].output_config"):
        assert f"without `{field}`" in said
    assert len(set(provider.refused)) == 3
    assert set(provider.requests[0]) == BODY.keys() - BETA_FIELDS.keys()
