"""mini-swe-agent with its own text-format prompt, for `bench.tasks`, which runs its commands in a sandbox.

This runs in that agent's environment, and talks in JSON lines on stdin and stdout.
"""

import json
import os
import sys
from contextlib import suppress

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1"}
replies, sys.stdout = sys.stdout, sys.stderr  # It prints as it loads.

import litellm  # noqa: E402
from minisweagent.agents.default import DefaultAgent  # noqa: E402
from minisweagent.config import get_config_from_spec  # noqa: E402
from minisweagent.environments.local import LocalEnvironment  # noqa: E402
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel  # noqa: E402

# Its prompt is about changing code, and has no word on how to give an answer.
HOW_TO_ANSWER = "\nTo give it, run: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo THE_INTEGER"


class Sandboxed(LocalEnvironment):
    steps = 0

    def execute(self, action: dict[str, str]) -> dict[str, object]:
        self.steps += 1
        print(json.dumps({"command": action["command"]}), file=replies, flush=True)
        output = {**json.loads(input()), "exception_info": ""}
        self._check_finished(output)
        return output


class Counting(LitellmTextbasedModel):
    tokens = 0

    def _query(self, messages: list[dict[str, str]]) -> object:
        response = super()._query(messages)
        self.tokens += response.usage.total_tokens
        return response


job, config = json.loads(input()), get_config_from_spec("mini_textbased.yaml")
connection = {"api_base": job["url"], "api_key": job["key"], "drop_params": True}
if job["model"] == "local":  # As shellhand runs it.
    connection |= {"temperature": 0, "max_tokens": 200}
settings = {**config["model"], "model_kwargs": connection, "cost_tracking": "ignore_errors"}
model, sandbox, answer = Counting(model_name=f"openai/{job['model']}", **settings), Sandboxed(), ""
with suppress(litellm.BadRequestError):  # Its context is full.
    agent = DefaultAgent(model, sandbox, **{**config["agent"], "step_limit": job["steps"]})
    answer = agent.run(job["task"] + HOW_TO_ANSWER)["submission"]
print(json.dumps({"answer": answer, "steps": sandbox.steps, "tokens": model.tokens}), file=replies, flush=True)
