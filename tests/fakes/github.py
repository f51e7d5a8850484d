"""GitHub on loopback: git's own HTTP server, and as much of the API as `gh pr` and an App's login use."""

import asyncio
import base64
import os
import secrets
import subprocess
import time
from datetime import UTC, datetime, timedelta

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from graphql import GraphQLError, build_schema, graphql_sync

from tests.fakes.server import LoopbackServer

TOKEN = "github_pat_" + "11AAAAAAA0" * 4
APP_ID = "12345"
_SCHEMA = build_schema("""
    enum PullRequestState { OPEN CLOSED MERGED }
    enum IssueOrderField { CREATED_AT }
    enum OrderDirection { ASC DESC }
    input IssueOrder { field: IssueOrderField!, direction: OrderDirection! }
    interface RepositoryOwner { id: ID!, login: String! }
    type User implements RepositoryOwner { id: ID!, login: String!, name: String }
    type Ref { name: String! }
    type PullRequest {
        id: ID!, number: Int!, url: String!, title: String!, state: PullRequestState!, createdAt: String
        baseRefName: String!, headRefName: String!, isDraft: Boolean, isCrossRepository: Boolean
        headRepositoryOwner: RepositoryOwner
    }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type PullRequestConnection { totalCount: Int!, nodes: [PullRequest], pageInfo: PageInfo! }
    type Repository {
        id: ID!, databaseId: Int, name: String!, owner: RepositoryOwner!, description: String, viewerPermission: String
        hasIssuesEnabled: Boolean, hasWikiEnabled: Boolean, isPrivate: Boolean, defaultBranchRef: Ref
        parent: Repository, mergeCommitAllowed: Boolean, rebaseMergeAllowed: Boolean, squashMergeAllowed: Boolean
        pullRequests(
            headRefName: String, baseRefName: String, states: [PullRequestState!], first: Int, after: String
            orderBy: IssueOrder
        ): PullRequestConnection!
    }
    input CreatePullRequestInput {
        repositoryId: ID!, baseRefName: String!, headRefName: String!, title: String!, body: String, draft: Boolean
        maintainerCanModify: Boolean
    }
    type CreatePullRequestPayload { pullRequest: PullRequest }
    type Query { viewer: User!, repository(owner: String!, name: String!): Repository }
    type Mutation { createPullRequest(input: CreatePullRequestInput!): CreatePullRequestPayload }
""")
_IDENTITY = {f"GIT_{role}_{part}": "dev@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class FakeGitHub(LoopbackServer):
    """It has one repository, acme/shop, whose test fails."""

    url = "https://github.com/acme/shop.git"

    def __init__(self, folder):
        self._root = folder / "github"
        self._repository = self._root / "acme/shop.git"
        self.work = self._root / "work"
        self.tokens = {TOKEN}
        self.app_tokens = []  # Each is a token, and the repositories that it was asked for.
        self.pull_requests = []
        self.pushes = 0
        self.answers = asyncio.Event()  # While this is clear, git's requests wait.
        self.answers.set()
        self.waiting = 0
        self._app_key = None
        self._repository.mkdir(parents=True)
        self.work.mkdir()
        self.git("init", "--bare", "--initial-branch=main")
        self.git("config", "http.receivepack", "true")
        self.commit({"tax.py": "RATE = 0.91\n", "test_tax.py": "from tax import RATE\nassert RATE == 0.19\n"})

    def toml(self, app=False, writes="ask"):
        table = f'env = "GITHUB_TOKEN"\nhosts = ["github.com", "api.github.com"]\nwrites = "{writes}"\n'
        if app:
            table += f'app_id = {APP_ID}\napp_key_env = "GITHUB_APP_KEY"\n'
        return f'credentials = ["github"]\nrepos = ["{self.url}"]\n[credentials.github]\n{table}'

    def git(self, *arguments):
        variables = {**os.environ, **_IDENTITY, "GIT_DIR": str(self._repository)}
        done = subprocess.run(["git", *arguments], cwd=self.work, env=variables, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def commit(self, files):
        for name, text in files.items():
            (self.work / name).write_text(text)
        self.git("--work-tree=.", "add", "--all")
        self.git("--work-tree=.", "commit", "--message", f"Change {', '.join(files)}")

    @property
    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def new_app_key(self):
        self._app_key = rsa.generate_private_key(65537, 2048)
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return self._app_key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()

    def routes(self):
        return [
            web.post("/graphql", self._graphql),
            web.get("/user", self._user),
            web.get("/api/v3/user", self._user),
            web.get("/repos/{owner}/{name}", self._get_repository),
            web.get("/app", self._app),
            web.get("/app/installations", self._installations),
            web.get("/repos/{owner}/{name}/installation", self._installation),
            web.post("/app/installations/77/access_tokens", self._new_token),
            web.route("*", r"/{path:.+\.git/.+}", self._serve_git),
        ]

    def _check_token(self, request):
        kind, _, token = request.headers.get("Authorization", "").partition(" ")
        if kind == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token not in self.tokens:
            raise _error(web.HTTPUnauthorized, "Bad credentials", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})

    def _check_app(self, request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        try:
            options = {"require": ["iat", "exp", "iss"]}
            claims = jwt.decode(token, self._app_key.public_key(), ["RS256"], options, issuer=APP_ID)
        except jwt.PyJWTError:
            raise _error(web.HTTPUnauthorized, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise _error(web.HTTPUnauthorized, "'Expiration time' claim ('exp') is too far in the future")

    def _check_repository(self, request):
        if tuple(request.match_info.values()) != ("acme", "shop"):
            raise _error(web.HTTPNotFound, "Not Found")

    async def _user(self, request):
        self._check_token(request)
        return web.json_response({"login": "acme-bot"})

    async def _get_repository(self, request):
        self._check_token(request)
        self._check_repository(request)
        return web.json_response({"full_name": "acme/shop"})

    async def _app(self, request):
        self._check_app(request)
        return web.json_response({"id": int(APP_ID), "name": "Acme Hand"})

    async def _installations(self, request):
        self._check_app(request)
        return web.json_response([{"id": 77}])

    async def _installation(self, request):
        self._check_app(request)
        self._check_repository(request)
        return web.json_response({"id": 77})

    async def _new_token(self, request):
        self._check_app(request)
        token = f"ghs_{APP_ID}_eyJ{secrets.token_hex(20)}.{secrets.token_hex(180)}.{secrets.token_hex(40)}"
        self.tokens.add(token)
        self.app_tokens.append((token, (await request.json()).get("repositories")))
        expires_at = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
        return web.json_response({"token": token, "expires_at": expires_at}, status=201)

    async def _graphql(self, request):
        self._check_token(request)
        body = await request.json()
        owner = {"__typename": "User", "id": "U1", "login": "acme"}

        def pull_requests(_info, **filters):
            head = filters.get("headRefName")
            found = [each | {"headRepositoryOwner": owner} for each in self.pull_requests]
            nodes = [each for each in found if head in (None, each["headRefName"])]
            return {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {"hasNextPage": False}}

        repository = {"id": "R1", "name": "shop", "owner": owner, "viewerPermission": "WRITE"}
        repository |= {"defaultBranchRef": {"name": "main"}, "pullRequests": pull_requests}
        root = {"viewer": owner, "repository": repository, "createPullRequest": self._create_pull_request}
        result = graphql_sync(_SCHEMA, body["query"], root, variable_values=body.get("variables"))
        return web.json_response(result.formatted)

    def _create_pull_request(self, _info, **arguments):
        fields = arguments["input"]
        if fields["headRefName"] not in self.branches:
            raise GraphQLError("Head sha can't be blank, Base sha can't be blank, Head ref must be a branch")
        number = len(self.pull_requests) + 1
        url = f"https://github.com/acme/shop/pull/{number}"
        self.pull_requests.append({**fields, "id": f"PR{number}", "number": number, "url": url, "state": "OPEN"})
        return {"pullRequest": self.pull_requests[-1]}

    async def _serve_git(self, request):
        self.waiting += 1
        try:
            await self.answers.wait()
        finally:
            self.waiting -= 1
        self._check_token(request)
        body = await request.read()
        self.pushes += request.path.endswith("receive-pack") and body != b"0000"
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
        }
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        backend.stdin.write(body)
        backend.stdin.close()
        head = (await backend.stdout.readuntil(b"\r\n\r\n")).decode().strip()
        headers = dict(line.split(": ", 1) for line in head.split("\r\n"))
        response = web.StreamResponse(status=int(headers.pop("Status", "200")[:3]), headers=headers)
        await response.prepare(request)
        while data := await backend.stdout.read(2**16):
            await response.write(data)
        await backend.wait()
        return response


def _error(kind, message, **options):
    return kind(text=f'{{"message": "{message}"}}', content_type="application/json", **options)
