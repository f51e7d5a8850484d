"""The ways of each model server, from its docs and from its users' bug reports.

A profile adds to a reply what its server adds, and refuses what its server refuses. The chat templates of vLLM,
llama.cpp and LM Studio come with the model, so each of those profiles has one popular template's rules.
"""

import itertools
import json
import re
import secrets

from aiohttp import web

THINKING = "Let me think."


def refuse(status, message, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status)


def replies_in(seen):
    return [message for message in seen.items if message.get("role") == "assistant"]


def calls_in(seen):
    return [call for message in replies_in(seen) for call in message.get("tool_calls", ())]


def keywords_in(seen):
    arguments = (tool["function"]["parameters"]["properties"] for tool in seen.body.get("tools", ()))
    return {keyword for each in arguments for schema in each.values() for keyword in schema}


def unknown_fields(seen):
    known = {"model", "messages", "tools", "tool_choice", "role", "content", "tool_calls", "tool_call_id", "name"}
    known |= {"id", "type", "function"}
    return sorted({name for part in (seen.body, *seen.items, *calls_in(seen)) for name in part} - known)


def role_problem(messages):
    """Mistral's templates pass over calls and results, and want the rest to alternate."""
    roles = [message["role"] for message in messages if not {"tool_calls", "tool_call_id"} & set(message)]
    roles = roles[roles[0] == "system" :]
    if roles != list(itertools.islice(itertools.cycle(["user", "assistant"]), len(roles))):
        return "After the optional system message, conversation roles must alternate user/assistant/user/assistant/..."
    return None


def has_odd_call_id(seen):
    return not all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in calls_in(seen))


class OpenAI:
    path = "/v1"

    def dress(self, message):
        pass

    def refusal(self, seen):
        return None

    def overflow(self):
        return refuse(400, "Too long.", code="context_length_exceeded")


class Azure(OpenAI):
    """A deployment of a recent model, at the address that Azure's portal shows."""

    path = "/openai/deployments/ours/chat/completions?api-version=2025-01-01-preview"

    def refusal(self, seen):
        if "api-key" not in seen.headers:
            return refuse(401, "Access denied due to invalid subscription key or wrong API endpoint.", code="401")
        if seen.url.path_qs not in (self.path, "/openai/v1/responses"):
            return refuse(404, "Resource not found", code="404")
        if "messages" in seen.body:
            problem = "Function tools with reasoning_effort are not supported for ours in /v1/chat/completions."
            return refuse(400, f"{problem} Please use /v1/responses instead.", type="invalid_request_error")
        if seen.body["model"] != "ours":
            return refuse(404, "The API deployment for this resource does not exist.", code="DeploymentNotFound")
        return None

    def overflow(self):
        return refuse(400, "Your input exceeds the context window of this model.", code="context_length_exceeded")


class Gemini(OpenAI):
    def __init__(self):
        self._signatures = {"skip_thought_signature_validator"}

    def dress(self, message):
        for call in message["tool_calls"] or ():
            call["id"] = ""
        if message["tool_calls"]:
            self._signatures.add(signature := secrets.token_urlsafe())
            message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}

    def refusal(self, seen):
        unknown = keywords_in(seen) & {"exclusiveMinimum", "additionalProperties", "const", "$ref"}
        if unknown := unknown | set(seen.body) & {"store", "prompt_cache_key"}:
            return self._refuse(f'Invalid JSON payload received. Unknown name "{min(unknown)}": Cannot find field.')
        for first, *_ in filter(None, (message.get("tool_calls") for message in replies_in(seen))):
            if "extra_content" not in first:
                return self._refuse("Function call is missing a thought_signature in functionCall parts.")
            if first["extra_content"]["google"]["thought_signature"] not in self._signatures:
                return self._refuse("Corrupted thought signature.")
        return None

    def overflow(self):
        return self._refuse("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).")

    def _refuse(self, message):
        return web.json_response(
            [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], status=400
        )


class DeepSeek(OpenAI):
    def __init__(self):
        self._thoughts = itertools.cycle([THINKING, ""])

    def dress(self, message):
        message["reasoning_content"] = next(self._thoughts)

    def refusal(self, seen):
        if "tools" in seen.body and any("reasoning_content" not in message for message in replies_in(seen)):
            return refuse(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None

    def overflow(self):
        return refuse(
            400, "This model's maximum context length is 131072 tokens. However, you requested 140000 tokens."
        )


class Mistral(OpenAI):
    def dress(self, message):
        for call in message["tool_calls"] or ():
            call["id"] = secrets.token_hex()[:9]
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": THINKING}]}
        message["content"] = [thinking, {"type": "text", "text": message["content"] or ""}]

    def refusal(self, seen):
        if unknown := unknown_fields(seen):
            problem = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted"}
            found = [{**problem, "loc": ["body", name], "input": "A file is missing."} for name in unknown]
            return self._refuse({"detail": found}, 422)
        if has_odd_call_id(seen):
            return self._refuse("Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.")
        if ("tool", "user") in itertools.pairwise(message["role"] for message in seen.items):
            return self._refuse("Unexpected role 'user' after role 'tool'")
        return None

    def overflow(self):
        return self._refuse("Prompt contains 40000 tokens, too large for model with 32768 maximum context length")

    def _refuse(self, message, status=400):
        return web.json_response({"object": "error", "message": message, "code": None}, status=status)


class OpenRouter(OpenAI):
    """Its errors come with the status 200, and hold those of the model's maker."""

    def __init__(self):
        self._details = {}

    def dress(self, message):
        message["reasoning"] = THINKING
        message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": secrets.token_urlsafe(), "index": 0}]
        self._details |= {call["id"]: message["reasoning_details"] for call in message["tool_calls"] or ()}

    def refusal(self, seen):
        for message in replies_in(seen):
            for call in message.get("tool_calls", ()):
                if call["id"] in self._details and message.get("reasoning_details") != self._details[call["id"]]:
                    return self._refuse("Reasoning details must be preserved in each request.")
        return None

    def overflow(self):
        return self._refuse("prompt is too long: 210000 tokens > 200000 maximum")

    def _refuse(self, message):
        raw = json.dumps({"type": "error", "error": {"message": message}})
        return refuse(200, "Provider returned error", code=400, metadata={"raw": raw})


class Groq(OpenAI):
    path = "/openai/v1"

    def dress(self, message):
        message["reasoning"] = THINKING

    def refusal(self, seen):
        if unknown := unknown_fields(seen):
            problem = f"'messages.2' : property '{unknown[0]}' is unsupported"
            return refuse(400, f"'messages.2' : for 'role:assistant' the following must be satisfied[({problem})]")
        if seen.body.get("tool_choice") == "none":
            return refuse(400, "Tool choice is none, but model called a tool", code="tool_use_failed")
        return None

    def overflow(self):
        problem = "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 12328"
        return refuse(413, problem, type="tokens", code="rate_limit_exceeded")


class Vllm(OpenAI):
    """It serves Llama's template, and has no parser for reasoning."""

    def dress(self, message):
        message["content"] = f"{THINKING}\n</think>\n\n{message['content'] or ''}"
        message["reasoning_content"] = None
        message["tool_calls"] = message["tool_calls"] or []

    def refusal(self, seen):
        if any(len(message.get("tool_calls", ())) > 1 for message in seen.items):
            return refuse(400, "This model only supports single tool-calls at once!", type="BadRequestError")
        return None

    def overflow(self):
        return refuse(400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.")


class LlamaCpp(OpenAI):
    """It serves Mistral's template, which refuses the server's own call ids."""

    def dress(self, message):
        message["reasoning_content"] = THINKING

    def refusal(self, seen):
        if keywords_in(seen) & {"pattern", "maxLength"}:
            return refuse(400, "Failed to initialize samplers: failed to parse grammar")
        if has_odd_call_id(seen):
            return refuse(500, "Jinja Exception: Tool call IDs should be alphanumeric strings with length 9!")
        if problem := role_problem(seen.items):
            return refuse(500, f"Jinja Exception: {problem}")
        return None

    def overflow(self):
        return refuse(400, "the request exceeds the available context size", type="exceed_context_size_error")


class Ollama(OpenAI):
    """test_uncut.py has its way of cutting a prompt in silence."""

    def dress(self, message):
        message["content"] = message["content"] or ""
        message["reasoning"] = THINKING
        for index, call in enumerate(message["tool_calls"] or ()):
            call["id"] = f"call_{index}"

    def overflow(self):
        return refuse(400, "prompt too long; exceeded max context length by 900 tokens")


class LmStudio(OpenAI):
    """It serves a template that has no system role. Its errors are plain strings."""

    def dress(self, message):
        message["content"] = f"<think>{THINKING}</think>\n\n{message['content'] or ''}"

    def refusal(self, seen):
        if keywords_in(seen) & {"pattern", "maxLength"}:
            return self._refuse("Failed to initialize samplers: failed to parse grammar")
        if any(message["content"] is None for message in seen.items):
            return self._refuse("Invalid 'content': 'content' field must be a string or an array of objects.")
        if seen.items[0]["role"] == "system":
            return self._refuse(
                'Error rendering prompt with jinja template: "Only user and assistant roles are supported!"'
            )
        return None

    def overflow(self):
        return self._refuse(
            "Trying to keep the first 9000 tokens. However, the model is loaded with context length of only 8192 tokens"
        )

    def _refuse(self, message):
        return web.json_response({"error": message}, status=400)


SERVERS = [OpenAI, Azure, Gemini, DeepSeek, Mistral, OpenRouter, Groq, Vllm, LlamaCpp, Ollama, LmStudio]
