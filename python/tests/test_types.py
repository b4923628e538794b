"""The types that users see, and those of the native module."""

from pathlib import Path

from support import run_script

RUN_MODULE = "import runpy, sys; del sys.argv[0]; runpy.run_module(sys.argv[0], run_name='__main__')"


def test_mypy_accepts_a_users_script_and_finds_the_mistakes_in_another(tmp_path):
    mistaken = tmp_path / "mistaken.py"
    mistaken.write_text(
        "import heapcore\n"
        "heapcore.open('core').why().retainers[0].nmae  # type: ignore[attr-defined]\n"
        "heapcore.open('core')['x'].retained + ''  # type: ignore[operator]\n"
    )
    # Under --strict, an ignore that hides no error is one.
    scripts = Path(__file__).with_name("user_script.py"), mistaken
    assert "Success" in run_script(RUN_MODULE, "mypy", "--strict", "--cache-dir", tmp_path / "cache", *scripts)


def test_the_stubs_agree_with_the_native_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Success" in run_script(RUN_MODULE, "mypy.stubtest", "heapcore._native")
