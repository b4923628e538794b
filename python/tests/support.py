"""What the tests share. They run on whichever `heapcore` package Python finds."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import heapcore

FIXTURES = Path(__file__).parents[2] / "tests/fixtures"
COMMAND = [sys.executable, "-m", "heapcore"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(heapcore.__file__).parents[1])}


def command(*arguments, check=False):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, check=check)


def command_json(*arguments):
    return json.loads(command(*arguments, "--json").stdout)


def run_script(source, *arguments):
    """In an interpreter of its own, for what would harm this one or needs a quiet heap. Returns what it printed."""
    words = [sys.executable, "-c", source, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def take_cores(folder, script, *arguments, capture=(), environment=()):
    """Runs a program of tests/fixtures/python, and takes each core that it asks for. Returns their paths by name."""
    words, cores = [sys.executable, "-B", FIXTURES / "python" / script, *map(str, arguments)], {}
    own = {"PYTHONPATH": str(FIXTURES / "python"), **dict(environment)}
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=own, cwd=folder) as program:
        for line in program.stdout:
            if line.startswith(b"SNAP "):
                name = line.split()[1].decode()
                cores[name] = folder / f"{name}.core"
                command("capture", program.pid, "-o", cores[name], *capture, check=True)
                program.stdin.write(b"\n")
                program.stdin.flush()
    assert program.returncode == 0
    return cores


def assert_has_every_key(result, data):
    """Each key of the JSON is an attribute with its value, and only one that may be missing is."""
    if dataclasses.is_dataclass(result):
        for key, value in data.items():
            assert_has_every_key(getattr(result, key), value)
        for field in dataclasses.fields(result):
            may_be_missing = field.name.startswith("_") or str(field.type).startswith(("typing.Optional", "list["))
            assert field.name in data or may_be_missing, field.name
    elif isinstance(data, list):
        assert len(result) == len(data)
        for pair in zip(result, data):
            assert_has_every_key(*pair)
    else:
        assert not isinstance(data, dict) and result == data
