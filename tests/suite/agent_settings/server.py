"""An MCP server on standard streams, with one tool."""
import json, sys

for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "probe", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "ping", "description": "Pings", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"pong-{6 * 7}"}]},
    }
    if "id" in request:
        known = request["method"] in results
        answer = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
