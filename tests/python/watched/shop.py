"""An MCP server with one tool."""

import json
import sys

TOOL = {"name": "get_order", "description": "Gets an order."}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"},
    },
    "tools/list": {"tools": [TOOL | {"inputSchema": {"type": "object"}}]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"error": {"code": -32601, "message": "no such method"}}
        if request["method"] in RESULTS:
            answer = {"result": RESULTS[request["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
