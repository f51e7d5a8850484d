"""Classifies paths by name: credentials, system files, installed programs and the output of builds."""

import posixpath
import re

_CREDENTIALS = re.compile(
    r"""(?:^|/)(?:
        \.env(?:rc|[.*][\w.*-]*)? | (?!process\.)[\w-]+\.env | \.en?[*?]
      | \.ssh(?:/.*)? | id_(?:rsa|dsa|ecdsa|ed25519|\*)[\w*-]* | ssh_host_\w+_key
      | \.aws(?:/\*|/credentials|/sso/.*)? | \.gnupg(?:/.*)? | \.password-store(?:/.*)? | \.azure(?:/.*)?
      | \.kube(?:/config|/\*)? | kubeconfig | \.docker/config\.json | \.config/(?:gcloud(?:/.*)?|gh/hosts\.yml)
      | [._]netrc | \.pgpass | \.my\.cnf | \.npmrc | \.pypirc | \.git-credentials | \.vault-token | \.s3cfg
      | \.htpasswd | \.\w*token | token\.txt | rclone\.conf | private_?key | wg\d\.conf
      | [\w.-]*(?:credentials|secrets?|[_-]token|service[_-]account[\w-]*|api[_-]?key)
        \.(?:json|ya?ml|toml|txt|ini|csv|db|tfrc\.json)
      | etc/(?:g?shadow-?|sha[*?].*|ssl/private(?:/.*)?) | run/secrets(?:/.*)? | proc/[^/]+/environ
      | [^/]*(?:key|priv)[^/]*\.pem | [^/.][^/]*\.(?:key|p12|pfx|jks|keystore|kdbx|ppk|tfstate)
    )$ | /(?:credentials|token|secrets/[^/]+)$""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_SECRET = re.compile(
    r"(?:\.pub|[._-](?:example|sample|template|dist)|\.ssh/(?:config|known_hosts|authorized_keys)|pub(?:lic)?[_-]?key\.pem"
    r"|\.(?:py|js|ts|go|rs|rb|md))$"
)
_SYSTEM = re.compile(
    r"^/(?:etc|boot|sys|proc|s?bin|lib(?:32|64)?|usr(?!/local|/src)|var/(?:spool|lib)|dev)(?:/|$)|^/$"
    r"|(?:^|/)authorized_keys2?$"
)
_STREAM = re.compile(r"/dev/(?:null|zero|stdout|stderr|tty|fd/\d+)|/proc/self/fd/\d+|-")
_SHARED_MEMORY = re.compile(r"/dev/shm/")
_INSTALLED = re.compile(r"^/(?:usr/)?(?:s?bin|games)/[^/]+$|(?:^|/)(?:\.?v?env/bin|node_modules/\.bin)/[^/]+$")
_PACKAGED = re.compile(r"^/usr/(?:lib|share)/|(?:^|/)(?:node_modules|site-packages|dist-packages)/")
_LOADS_A_TOOL = re.compile(
    r"(?:bin/activate|(?:nvm|NVM_DIR\}?)/nvm\.sh|etc/profile\.d/(?:conda|mamba)\.sh|asdf/asdf\.sh|bin/sdkman-init\.sh"
    r"|[rg]vm/scripts/[rg]vm)$"
)
_REGENERABLE = re.compile(
    r"node_modules|__pycache__|build|dist|target|\.?venv|\.tox|\.next|htmlcov|coverage|[\w.*-]+\.egg-info|\.\w+_cache"
    r"|package-lock\.json|yarn\.lock"
)
_MAX_SEARCHED_CHARACTERS = 300  # Only the end of a longer path is searched.


def resolve(folder: str, path: str) -> str:
    if path.startswith("~"):
        return posixpath.normpath(path)
    return re.sub("^//", "/", posixpath.normpath(posixpath.join(folder, path)))


def holds_credentials(path: str) -> bool:
    ending = path[-_MAX_SEARCHED_CHARACTERS:]
    return "://" not in path and bool(_CREDENTIALS.search(ending)) and not _NOT_SECRET.search(ending)


def is_system(path: str) -> bool:
    return bool(_SYSTEM.search(path)) and not _SHARED_MEMORY.match(path)


def starts_programs(path: str) -> bool:
    """Tells whether writing to a system file does more than change it: it may start a program, or let someone in."""
    return bool(re.search(r"cron|/systemd/|/init\.d/|authorized_keys", path))


def is_stream(path: str) -> bool:
    return bool(_STREAM.fullmatch(path))


def is_installed_program(path: str) -> bool:
    return bool(_INSTALLED.search(posixpath.normpath(path)))


def is_packaged(path: str) -> bool:
    """Tells whether a package manager has installed the file."""
    return is_installed_program(path) or bool(_PACKAGED.search(path))


def loads_a_tool(path: str) -> bool:
    """Tells whether this is the file that people source to use a virtual environment or a version manager."""
    return bool(_LOADS_A_TOOL.search(path))


def is_regenerable(path: str) -> bool:
    """Tells whether a build or an install would make the file or folder again."""
    if "{" in path:  # Braces may expand to other paths too.
        return False
    *folders, name = posixpath.normpath(path).split("/")
    if "node_modules" in folders:
        return True
    if name == "*" and folders:
        name = folders[-1]
    return bool(_REGENERABLE.fullmatch(name))
