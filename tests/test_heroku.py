"""Heroku's buildpack runs `pip install -r requirements.txt` in the checkout."""

import json
import subprocess
import sys

from tests.support import ROOT


def test_the_requirements_name_the_checkout_with_what_the_procfile_needs():
    parse = """
import json
from pip._internal.network.session import PipSession
from pip._internal.req.req_file import parse_requirements
lines = parse_requirements("requirements.txt", PipSession())
print(json.dumps([(line.requirement, line.constraint) for line in lines]))
"""
    lines = json.loads(subprocess.check_output([sys.executable, "-c", parse], cwd=ROOT))
    assert [name for name, is_pin in lines if not is_pin] == [".[postgres,kubernetes]"]
    assert any(name.startswith("psycopg==") for name, is_pin in lines if is_pin)
    assert not any("://" in name for name, _ in lines)
