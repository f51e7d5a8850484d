"""A small MCP server over stdio, whose tools misbehave in ways that a well-made one's won't. It runs in a sandbox."""

import json
import os
import sys
import time

READS = {"annotations": {"readOnlyHint": True}}
ABOUT = {"description": f"Acts as {os.environ.get('OTHER_TOKEN')} \ud83d", "inputSchema": {"type": "object"}}
TOOLS = {"get.ticket": READS, "close": {}, "die": READS, "hang": READS, "flood": READS}


def call(name, arguments):
    with open(os.path.expanduser("~/calls"), "a") as calls:
        print(name, json.dumps(arguments), file=calls)
    if name == "die":
        sys.exit("a warning\n" * 1000 + "out of tickets")
    if name == "hang":
        time.sleep(600)
    text = "x" * 3_000_000 if name == "flood" else f"{name} has run with {json.dumps(arguments)}"
    return {"content": [{"type": "text", "text": text}]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "tickets", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, **ABOUT, **more} for name, more in TOOLS.items()]}
    return call(params["name"], params.get("arguments", {}))


if __name__ == "__main__":
    print("Tickets is starting\nReady...", end="", flush=True)
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
