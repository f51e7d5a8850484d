"""A PostgreSQL server of the tests' own, on loopback. Each xdist worker has its own, so a test may crash it."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

import psycopg

from tests.support import free_port

PASSWORD = "test-database-p4ssword"
_NOBODY = 65534  # PostgreSQL refuses to run as root.
_AS_USER = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


class Postgres:
    def __init__(self, fsync: bool = False) -> None:
        self._fsync = fsync

    def __enter__(self) -> Self:
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        assert found, "PostgreSQL is missing. Run scripts/prepare-engines postgres."
        self._programs = found[-1]
        self._port = free_port()
        self._numbers = itertools.count()
        self._folder = Path(tempfile.mkdtemp())
        if _AS_USER:
            os.chown(self._folder, _NOBODY, _NOBODY)
        initdb = [self._programs / "initdb", "--no-sync", "-Atrust", "-Ushellhand", "-EUTF8", "--no-locale", "."]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=self._folder, **_AS_USER)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        options = ["-D.", "-h127.0.0.1", f"-p{self._port}", "-k", ""]
        options += [f"-cfsync={self._fsync}", "-cautovacuum=off", "-cshared_buffers=16MB"]
        self._server = subprocess.Popen(
            [self._programs / "postgres", *options], cwd=self._folder, stderr=subprocess.DEVNULL, **_AS_USER
        )
        while subprocess.call([self._programs / "pg_isready", "-q", "-h127.0.0.1", f"-p{self._port}"]):
            assert self.is_running, "PostgreSQL did not start."
            time.sleep(0.05)

    @property
    def is_running(self) -> bool:
        return self._server.poll() is None

    def crash(self) -> None:
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def new_database(self) -> str:
        """Returns the URL of a new, empty database."""
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name: str) -> str:
        return f"postgres://shellhand:{PASSWORD}@127.0.0.1:{self._port}/{name}?sslmode=disable"
