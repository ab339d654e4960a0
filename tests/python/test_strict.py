"""The makers' own SDKs prove the strict mock and the fixtures."""

import json

import anthropic
import openai
import pytest
import streams
from conftest import ROOT
from pydantic import TypeAdapter
from strict import BINDING_BETA

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
STEP = [
    ("think", "Look it up."),
    ("say", "One moment."),
    ("call", "f", {"city": "北京"}),
]
QUESTION = {"role": "user", "content": "Weather?"}


def claude(provider, messages, **more):
    client = anthropic.Anthropic(base_url=provider.url, api_key="k", max_retries=0)
    request = {"tools": [{"name": "f", "input_schema": SCHEMA}], "system": "Help."}
    request |= {"model": "m", "max_tokens": 9, "messages": messages} | more
    with client.beta.messages.stream(**request) as stream:
        return stream.get_final_message()


def gpt(provider, items, **more):
    client = openai.OpenAI(base_url=f"{provider.url}/v1", api_key="k", max_retries=0)
    request = {"model": "m", "input": items, "store": False, "stream": True} | more
    return list(client.responses.create(**request))[-1].response


def claude_history(provider):
    provider.script = [STEP]
    content = [block.to_dict() for block in claude(provider, [QUESTION]).content]
    result = {"type": "tool_result", "tool_use_id": content[2]["id"], "content": "Sun"}
    answer = {"role": "assistant", "content": content}
    return [QUESTION, answer, {"role": "user", "content": [result]}]


def gpt_history(provider):
    provider.script = [STEP]
    items = [item.to_dict() for item in gpt(provider, [QUESTION]).output]
    result = {"type": "function_call_output", "call_id": items[2]["call_id"]}
    return [QUESTION, *items, result | {"output": "Sun"}]


def test_each_sdk_finishes_a_tool_loop(provider):
    history = claude_history(provider)
    assert history[1]["content"][2]["input"] == {"city": "北京"}
    assert claude(provider, history).content[0].text == "Done."
    assert gpt(provider, gpt_history(provider)).output_text == "Done."


def test_every_event_has_the_sdks_type(provider):
    content, output = claude_history(provider)[1]["content"], gpt_history(provider)[1:4]
    for event in streams.message_events(content):
        if event["type"] != "ping":
            TypeAdapter(anthropic.types.RawMessageStreamEvent).validate_python(event)
    events = TypeAdapter(openai.types.responses.ResponseStreamEvent)
    for event in streams.response_events(output):
        events.validate_python(event)


DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


@pytest.mark.parametrize(
    ("spoil", "more", "message"),
    [
        (lambda h: None, {"system": "Other."}, "different conversation"),
        (lambda h: None, {"tools": []}, "different conversation"),
        (lambda h: None, {"thinking": DROP}, "block_binding"),
        (lambda h: None, {"tool_choice": {"type": "any"}}, "forced"),
        (lambda h: None, {"extra_body": {"stream_options": {}}}, "Extra inputs"),
        (lambda h: h[1]["content"][0].update(thinking="Other."), {}, "signature"),
        (lambda h: h[1]["content"][1].update(text=" "), {}, "empty"),
        (lambda h: h[1]["content"][2].update(id="a.b:0"), {}, "pattern"),
        (lambda h: h[2].update(content="Well?"), {}, "without tool_result"),
        (lambda h: h.pop(), {}, "prefill"),
    ],
)
def test_messages_refuses(provider, spoil, more, message):
    history = claude_history(provider)
    spoil(history)
    with pytest.raises(anthropic.BadRequestError, match=message):
        claude(provider, history, **more)


def test_messages_drops_stale_thinking_on_request(provider):
    history = claude_history(provider)
    claude(provider, history, system="Other.", thinking=DROP, betas=[BINDING_BETA])
    assert provider.dropped == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "more", "message"),
    [
        (lambda h: h[1].update(encrypted_content="partial"), {}, "verified"),
        (lambda h: h[1].pop("encrypted_content"), {}, "not persisted"),
        (lambda h: h.pop(1), {}, "'reasoning' item"),
        (lambda h: h.pop(), {}, "No tool output"),
        (lambda h: h[4].update(call_id=h[3]["id"]), {}, "No tool call"),
        (lambda h: h[3].update(call_id="c" * 65), {}, "too long"),
        (lambda h: None, {"tools": [{"type": "function", "function": {}}]}, "name"),
        (lambda h: None, {"top_logprobs": 3}, "Unknown parameter"),
    ],
)
def test_responses_refuses(provider, spoil, more, message):
    history = gpt_history(provider)
    spoil(history)
    with pytest.raises(openai.APIStatusError, match=message):
        gpt(provider, history, **more)


def good_fixtures(protocol):
    for path in sorted((ROOT / "tests/fixtures/wire" / protocol).glob("*.json")):
        fixture = json.loads(path.read_text("utf-8"))
        if fixture["conforms"] and "error" not in fixture["expect"]:
            yield pytest.param(fixture, id=path.stem)


@pytest.mark.parametrize("fixture", list(good_fixtures("messages")))
def test_anthropics_sdk_reads_the_same_calls(provider, fixture):
    provider.script = fixture["responses"][-1:]
    calls = [b for b in claude(provider, [QUESTION]).content if b.type == "tool_use"]
    read = [{"name": call.name, "arguments": call.input} for call in calls]
    assert read == fixture["expect"]["calls"]


@pytest.mark.parametrize("fixture", list(good_fixtures("responses")))
def test_openais_sdk_reads_the_same_calls(provider, fixture):
    provider.script = fixture["responses"][-1:]
    calls = [i for i in gpt(provider, [QUESTION]).output if i.type == "function_call"]
    read = [{"name": c.name, "arguments": json.loads(c.arguments)} for c in calls]
    assert read == fixture["expect"]["calls"]
