"""Says which providers a test runs on, and which of those runs are slow.

The program on the host is the same everywhere, so a test that uses `hands` runs on the local sandbox, and in the slow
part on the team host, where it is not root. The conformance suite adds the containers: it is the tests that are marked
`on_every_provider`, `smoke_test` or `on_every_managed_provider`, and those that use `any_sandbox` or `made_sandbox`.
"""

import pytest

_IN_A_CONTAINER = [pytest.mark.slow, pytest.mark.timeout(400)]  # The first test to run waits for its engine.
# Each group goes to one worker, so that its engine starts once.
IN_DOCKER = [*_IN_A_CONTAINER, pytest.mark.xdist_group("docker")]
IN_KUBERNETES = [*_IN_A_CONTAINER, pytest.mark.xdist_group("kubernetes")]

SLOW_LOCAL = pytest.param("local", marks=pytest.mark.slow)
SLOW_SSH = pytest.param("ssh", marks=pytest.mark.slow)
CONTAINERS = [pytest.param("docker", marks=IN_DOCKER), pytest.param("kubernetes", marks=IN_KUBERNETES)]

# A connection belongs to the event loop that opened it, so the tests that share a connection share a loop.
shares_a_sandbox = pytest.mark.asyncio(loop_scope="session")

on_every_provider = pytest.mark.parametrize("provider", ["local", SLOW_SSH, *CONTAINERS])
# One test of each capability runs on the team host in the quick part too.
smoke_test = pytest.mark.parametrize("provider", ["local", "ssh", *CONTAINERS])
on_every_managed_provider = pytest.mark.parametrize(
    "provider", ["local", *CONTAINERS]
)  # These make their own sandboxes.
on_local_only = pytest.mark.parametrize("provider", ["local"])
