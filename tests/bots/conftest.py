import pytest


@pytest.fixture(params=["slack", "discord"])
def chat(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def default_sandbox(request):
    """Here, `serve` has sandboxes in memory, unless the test is marked `real_sandbox` or asks for a team's host.

    A program that `launch` or `shellhand` starts always has real ones.
    """
    has_host = {"team_host", "either_sandbox"} & set(request.fixturenames)
    if has_host or request.node.get_closest_marker("real_sandbox"):
        return None
    return request.getfixturevalue("fake_sandbox")
