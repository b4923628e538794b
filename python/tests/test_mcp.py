"""`heapcore mcp`, through the SDK's own client."""

import asyncio
import os
import re

import mcp
import pytest
from support import COMMAND, ENVIRONMENT, run_script, take_cores

import heapcore

SECRET = "hunter2canary"


def converse(calls, *options):
    """Returns the tools, and for each call whether it failed and its text."""

    async def talk():
        server = mcp.StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp", *options], env=ENVIRONMENT)
        async with mcp.Client(server) as client:
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
            return (await client.list_tools()).tools, [(it.is_error, it.content[0].text) for it in results]

    return asyncio.run(talk())


def test_a_client_finds_the_growing_variable_and_every_answer_is_bounded(service, tmp_path):
    before, after = str(service["before"]), str(service["after"])
    os.mkfifo(tmp_path / "pipe")
    refused = [("open_core", {"core": it}) for it in ("-", "/dev/stdin", str(tmp_path / "pipe"), __file__, "a\0b")]
    commands = ["count used /redirectSuffix out", f"source {__file__}", "redirect on", "show used /minsize 0x10000"]
    refused += [("query", {"core": after, "command": it}) for it in commands]
    calls = [
        ("diff", {"cores": [before, after]}),
        ("tree", {"core": after, "path": "__main__.registry.sessions"}),
        ("query", {"core": after, "command": "list used"}),
        ("query", {"core": after, "command": "summarize retainers /top 0"}),
    ]
    tools, answers = converse(refused + calls, "--include-values")
    assert len(tools) == 6 and all(it.annotations.read_only_hint and it.description for it in tools)
    assert [failed for failed, _ in answers] == [True] * len(refused) + [False] * len(calls)
    diff, tree, listing, whole = (text for _, text in answers[len(refused) :])
    assert re.search(r"Verdict: used\..*__main__\.registry\.sessions", diff) and "8,000 -> 10,000 entries" in diff
    assert ".headers" in tree
    assert "only the first 100" in listing and listing.count("Used allocation") == 100
    assert "characters are left out" in whole and len(whole) <= 20_000
    assert sorted(os.listdir(service["after"].parent)) == ["after.core", "before.core"]


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    """Every tool, and each verb with each set that `help` lists."""
    cores = take_cores(tmp_path_factory.mktemp("secrets"), "secrets_kept.py", SECRET, environment={"TOKEN": SECRET})
    before, after = str(cores["before"]), str(cores["after"])
    core = heapcore.open(after)
    secret = hex(core["__main__.vault"][SECRET][5].address)
    sets = {line.split()[0] for line in core.query("help sets")["lines"] if line.strip()}
    sets |= {line.split()[1] for line in core.query("help summarize")["lines"] if len(line.split()) > 1}
    verbs = "count", "summarize", "list", "enumerate", "show", "describe", "explain"
    commands = [f"{verb} {it}" for verb in verbs for it in sorted(sets) if it.isalpha() and it != "allocations"]
    commands += [f"{verb} {secret}" for verb in ("describe", "explain", "path", "tree", "print", "list allocation")]
    commands += [f"dump {secret} 80", f"list allocation {secret} /showUpTo 80 /showAscii true", "find hunter2", "cores"]
    commands += ["print __main__.vault", "tree __main__.vault['hunter2canar']", "tree /depth 8", "why"]
    calls = [(name, {"core": after}) for name in ("open_core", "why", "check", "tree")]
    calls += [("diff", {"cores": [before, after]}), ("tree", {"core": after, "path": "__main__.vault"})]
    return calls + [("query", {"core": after, "command": it}) for it in commands]


def test_no_value_gets_out_unless_it_was_started_so(questions):
    _, answers = converse(questions)
    assert [call for call, (_, text) in zip(questions, answers) if SECRET[1:] in text] == []
    assert not any(failed for failed, _ in answers[:6]) and "__main__.vault[*]" in answers[4][1]
    _, answers = converse(questions[:6] + questions[-14:], "--include-values")
    assert sum(SECRET in text for _, text in answers) >= 10


def test_without_the_sdk_it_says_what_to_install():
    source = """
import sys
from heapcore.__main__ import main
sys.modules["mcp"], sys.argv, sys.stderr = None, ["heapcore", "mcp"], sys.stdout
assert main() == 2
"""
    assert "pip install 'heapcore[mcp]'" in run_script(source)
