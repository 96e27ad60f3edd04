"""A small ACP agent. The last line of the brief that starts with `ACP ` is JSON that says how its turn ends."""
import json, pathlib, sys

model = "small"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(what, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": what, **fields}})


def ask(method, **params):
    send(id=0, method=method, params={"sessionId": "s", **params})
    return json.loads(input())


def turn(prompt):
    update("a_kind_of_next_year")
    update("tool_call", toolCallId="1", title="Write", kind="edit", locations=[{"path": "seen.json"}])
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    seen = {
        "permission": ask("session/request_permission", toolCall={"toolCallId": "1"}, options=options)["result"],
        "terminal": ask("terminal/create", command="true")["error"]["code"],
        "instructed": "Indent with tabs." in prompt,
        "model": model,
    }
    pathlib.Path("seen.json").write_text(json.dumps(seen))
    update("tool_call_update", toolCallId="1", status="completed")
    for words in ("That is ", "done."):
        update("agent_message_chunk", content={"type": "text", "text": words})
    return json.loads([line for line in prompt.splitlines() if line.startswith("ACP ")][-1][4:])


for request in map(json.loads, sys.stdin):
    method, params, answer = request["method"], request["params"], {"result": {"protocolVersion": 1}}
    if method == "session/new":
        choice = {"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": model, "options": []}
        answer = {"result": {"sessionId": "s", "configOptions": [choice]}}
    elif method == "session/set_config_option":
        model, answer = params["value"], {"result": {"configOptions": []}}
    elif method == "session/prompt":
        answer = turn(params["prompt"][0]["text"])
    send(id=request["id"], **answer)
