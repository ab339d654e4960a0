"""Replies as the events that Anthropic and OpenAI stream."""

import json


def sse(events):
    return "".join(
        f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"
        for event in events
    )


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def tool_use(call_id, name, arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def message_events(content, stop_reason=None):
    usage = {"input_tokens": 10, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": 80, "cache_creation_input_tokens": 10}
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    yield {"type": "message_start", "message": start | {"content": [], "usage": usage}}
    for index, block in enumerate(content):
        empty, deltas = {}, []
        for field in ("text", "thinking"):
            if field in block:
                empty[field] = ""
                kind = f"{field}_delta"
                deltas += [{"type": kind, field: half} for half in halves(block[field])]
        if "signature" in block:
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if block.get("input"):
            empty["input"] = {}
            parts = halves(json.dumps(block["input"], ensure_ascii=False))
            deltas += [{"type": "input_json_delta", "partial_json": p} for p in parts]
        opened = block | empty
        yield {"type": "content_block_start", "index": index, "content_block": opened}
        yield {"type": "ping"}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    has_call = any(block["type"] == "tool_use" for block in content)
    delta = {"stop_reason": stop_reason or ("tool_use" if has_call else "end_turn")}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def reasoning(item_id, summary, secret):
    parts = [{"type": "summary_text", "text": summary}] if summary else []
    item = {"type": "reasoning", "id": item_id, "summary": parts}
    return item | {"encrypted_content": secret}


def message(item_id, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": item_id, "role": "assistant", "content": content}
    return item | {"status": "completed", "phase": "commentary"}


def function_call(call_id, name, arguments):
    item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
    return item | {"name": name, "arguments": arguments, "status": "completed"}


def item_events(item):
    place = {"item_id": item["id"]}
    if item["type"] == "message":
        yield "output_item.added", {"item": item | {"content": []}}
        [part], place = item["content"], place | {"content_index": 0}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        for half in halves(part["text"]):
            yield "output_text.delta", place | {"delta": half, "logprobs": []}
    elif item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": ""}}
        for half in halves(item["arguments"]):
            yield "function_call_arguments.delta", place | {"delta": half}
    elif item["type"] == "custom_tool_call":
        yield "output_item.added", {"item": item | {"input": ""}}
    else:
        yield "output_item.added", {"item": item | {"encrypted_content": "partial"}}
    yield "output_item.done", {"item": item}


def response_events(output, status="completed", **more):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
    response |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    events = [("created", {"response": response | {"output": []}})]
    for index, item in enumerate(output):
        events += [(k, e | {"output_index": index}) for k, e in item_events(item)]
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    usage["input_tokens_details"] = {"cached_tokens": 80, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 5}
    response |= {"output": output, "status": status, "usage": usage, **more}
    events.append((status, {"response": response}))
    for number, (kind, event) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number, **event}
