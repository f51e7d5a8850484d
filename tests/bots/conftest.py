import pytest


@pytest.fixture(params=["slack", "discord"])
def chat(request):
    return request.getfixturevalue(request.param)
