"""Which files hold credentials, and which belong to the system."""

import posixpath
import re

_CREDENTIALS = re.compile(
    r"""(?:^|/)(?:
        \.env(?:rc|[.*][\w.*-]*)? | (?!process\.)[\w-]+\.env | \.en?[*?]
      | \.ssh(?:/.*)? | id_(?:rsa|dsa|ecdsa|ed25519|\*)[\w*-]* | ssh_host_\w+_key
      | \.aws(?:/\*|/credentials|/sso/.*)? | \.gnupg(?:/.*)? | \.password-store(?:/.*)? | \.azure(?:/.*)?
      | \.kube(?:/config|/\*)? | kubeconfig | \.docker/config\.json | \.config/(?:gcloud(?:/.*)?|gh/hosts\.yml)
      | [._]netrc | \.pgpass | \.my\.cnf | \.npmrc | \.pypirc | \.git-credentials | \.vault-token | \.s3cfg
      | \.htpasswd | \.\w*token | token\.txt | rclone\.conf | wg\d\.conf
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
_NO_FILE = re.compile(r"/dev/(?:null|zero|stdout|stderr|tty|fd/\d+)|/proc/self/fd/\d+|-")
_SCRATCH = re.compile(r"/dev/shm/")
_INSTALLED = re.compile(r"^/(?:usr/)?(?:s?bin|games)/[^/]+$|(?:^|/)(?:\.?v?env/bin|node_modules/\.bin)/[^/]+$")
_PACKAGED = re.compile(r"^/usr/(?:lib|share)/|(?:^|/)(?:node_modules|site-packages|dist-packages)/")
_REGENERABLE = re.compile(
    r"node_modules|__pycache__|build|dist|target|\.?venv|\.tox|\.next|htmlcov|coverage|[\w.*-]+\.egg-info|\.\w+_cache"
    r"|package-lock\.json|yarn\.lock"
)
_LONGEST = 300  # Of a path, only the end is looked at.


def resolve(folder: str, path: str) -> str:
    if path.startswith("~"):
        return posixpath.normpath(path)
    return re.sub("^//", "/", posixpath.normpath(posixpath.join(folder, path)))


def holds_credentials(path: str) -> bool:
    return (
        "://" not in path and bool(_CREDENTIALS.search(path[-_LONGEST:])) and not _NOT_SECRET.search(path[-_LONGEST:])
    )


def is_system(path: str) -> bool:
    return bool(_SYSTEM.search(path)) and not _SCRATCH.match(path)


def is_no_file(path: str) -> bool:
    return bool(_NO_FILE.fullmatch(path))


def is_installed_program(path: str) -> bool:
    return bool(_INSTALLED.search(posixpath.normpath(path)))


def is_packaged(path: str) -> bool:
    """Whether a package manager has put it there."""
    return is_installed_program(path) or bool(_PACKAGED.search(path))


def is_regenerable(path: str) -> bool:
    *folders, name = posixpath.normpath(path).split("/")
    if "{" in path:
        return False
    is_inside = "node_modules" in folders or (name == "*" and bool(folders and _REGENERABLE.fullmatch(folders[-1])))
    return is_inside or bool(_REGENERABLE.fullmatch(name))
