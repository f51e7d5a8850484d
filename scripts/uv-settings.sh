# uv reads neither pip's settings nor, unless told to, the system's certificates.
index=${PIP_INDEX_URL:-$(.venv/bin/pip config get global.index-url 2>/dev/null || true)}
[[ -z $index ]] || export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}
export UV_SYSTEM_CERTS=1
