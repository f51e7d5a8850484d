"""What its address tells about a model's server. People paste whichever address their provider shows them."""

import re

from yarl import URL

OPENAI_URL = "https://api.openai.com/v1/"
ANTHROPIC_URL = "https://api.anthropic.com/"

_AZURE_HOST = re.compile(r".+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)")
_AZURE_API_VERSION = "2024-10-21"  # A deployment's own address needs one.
_DEPLOYMENT = re.compile(r"(?P<root>.*/openai)/deployments/(?P<name>[^/]+)")
_ENDPOINT = re.compile(r"/(?:chat/completions|responses)$")


def is_openai(host: str) -> bool:
    return f".{host}".endswith(".api.openai.com")


def is_anthropic(url: URL) -> bool:
    return url.host == URL(ANTHROPIC_URL).host


def is_claude(model_name: str) -> bool:
    return model_name.lower().startswith("claude")


def likely_api(url: URL) -> str:
    """This is only a first guess. A server that wants another API says so."""
    if _DEPLOYMENT.match(url.path) or url.path.rstrip("/").endswith("/chat/completions"):
        return "chat"
    is_named = url.path.rstrip("/").endswith("/responses")
    return "responses" if is_named or is_openai(url.host or "") or _is_azure(url) else "chat"


def base_url_for(api: str, url: URL) -> URL:
    """Returns the address that the API's own path is added to."""
    if api == "anthropic":  # Its SDK adds the version.
        root = url.path.rstrip("/").removesuffix("/messages").removesuffix("/v1")
        return url.with_path(f"{root}/").with_query(url.query)
    path = _ENDPOINT.sub("", url.path.rstrip("/"))
    if deployment := _DEPLOYMENT.match(path):
        if api == "responses":  # Azure has that API only outside of a deployment's address.
            return url.with_path(f"{deployment['root']}/v1/")
        return url.with_path(f"{path}/").with_query({"api-version": _AZURE_API_VERSION, **url.query})
    if _is_azure(url) and path in ("", "/openai"):
        return url.with_path("/openai/v1/")
    return url.with_path(f"{path}/").with_query(url.query)


def deployment_in(url: URL) -> str | None:
    deployment = _DEPLOYMENT.match(url.path)
    return deployment["name"] if deployment else None


def wants_api_key_header(url: URL) -> bool:
    """Azure reads its key from that header, and so does a gateway that has Azure's paths."""
    return _is_azure(url) or "openai" in url.parts or "api-version" in url.query


def _is_azure(url: URL) -> bool:
    return _AZURE_HOST.fullmatch(url.host or "") is not None
