"""The demo, and the examples in the manual, run as a reader would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from matplotlib.image import imread

from tests.support.service import chaoscast, environment

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/tutorial.md", "docs/records.md", "docs/climate.md", "docs/equations.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_the_examples_run(page, service, tmp_path):
    """The `python` blocks are one script, and the `$` lines of `console` blocks another. `sh` blocks are not run."""
    script = "\n".join(blocks(page, "python"))
    commands = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", "\n".join(blocks(page, "console")), re.MULTILINE))
    assert script, f"{page} has no Python example."
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment({"CHAOSCAST_URL": service.url, "MPLBACKEND": "agg", "PATH": path})
    for command in ([sys.executable, "-c", script], ["bash", "-euxo", "pipefail", "-c", commands]):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_demo_saves_its_picture_and_leaves_nothing_else(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    # The demo must keep away from a deployment that the environment points to.
    settings = {"TMPDIR": str(scratch), "CHAOSCAST_ARRAYS_URL": (scratch / "deployment").as_uri()}
    done = chaoscast("demo", "--budget", 1, "--output", tmp_path / "demo.png", env=settings)
    assert done.returncode == 0, done.stderr
    assert "was chosen" in done.stdout
    assert imread(tmp_path / "demo.png").shape[:2] == (620, 1000)
    assert not list(scratch.iterdir())
    assert not [
        each for each in psutil.process_iter(["cmdline"]) if str(scratch) in " ".join(each.info["cmdline"] or ())
    ]
