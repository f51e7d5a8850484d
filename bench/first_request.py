"""The size of a task's first request, beside mini-swe-agent's, for the same question.

Usage: .venv/bin/python -m bench.first_request MINI_SWE_AGENT_PYTHON

That Python has mini-swe-agent, and with it the tokenizer that both requests are counted with.
"""

import argparse
import asyncio
import subprocess

from bench.rig import rig

QUESTION = "task-0"
# It runs the agent with its default settings, and catches the request on its way out.
PEER = """
import json, os, sys
os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_SILENT_STARTUP": "1"}
import litellm
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

def report(messages, tools, **_):
    requests = {"shellhand": json.load(sys.stdin), "mini-swe-agent": {"messages": messages, "tools": tools}}
    for name, request in requests.items():
        parts = [message["content"] for message in request["messages"]]
        parts += [json.dumps(tool["function"], ensure_ascii=False) for tool in request["tools"]]
        text = "\\n".join(parts)
        tokens = len(litellm.encoding.encode(text))
        print(f"{name:16} {len(request['tools'])} tools {len(text):6,} characters {tokens:6,} tokens", flush=True)
    print("counted with", litellm.encoding.name, flush=True)
    os._exit(0)

litellm.completion = report
config = get_config_from_spec("mini.yaml")
model = LitellmModel(model_name="openai/any", **config["model"])
DefaultAgent(model, LocalEnvironment(), **config["agent"]).run(sys.argv[1])
"""


async def our_request() -> bytes:
    async with rig() as bot:
        bot.variables["SHELLHAND_MODEL_API"] = "chat"
        async with bot.process():
            return (await bot.task()).request


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    python = parser.parse_args().python
    subprocess.run([python, "-I", "-c", PEER, QUESTION], input=asyncio.run(our_request()), check=True)
