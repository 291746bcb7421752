"""Which torch `make` installs. A real pip reads two indexes in local folders, where an empty wheel stands for torch."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.servers import program

ROOT = Path(__file__).parents[2]
VERSION = re.search(r"^torch==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1] + "+cpu"


def publish(index):
    (folder := index / "torch").mkdir(parents=True)
    name, info = f"torch-{VERSION}-py3-none-any.whl", f"torch-{VERSION}.dist-info"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {VERSION}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, PyPI's torch has no CUDA.")
def test_the_cpu_build_is_taken_only_without_a_gpu_and_its_absence_is_no_error(tmp_path):
    venv, gpu = tmp_path / "venv", tmp_path / "nvidia-smi"

    def make(has_gpu):
        gpu.write_text(f"#!/bin/sh\nexit {int(not has_gpu)}\n")
        gpu.chmod(0o755)
        (venv / ".torch").unlink(missing_ok=True)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PIP_INDEX_URL": (tmp_path / "pypi").as_uri()}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables = [f"VENV={venv}", f"TORCH_INDEX={(tmp_path / 'pytorch').as_uri()}"]
        command = [
            program("make", "make"),
            venv / ".torch",
            *variables,
            f"PYTHON={'true' if venv.exists() else sys.executable}",
        ]
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
        return any(venv.glob("lib/*/site-packages/torch-*")), "3 GB" in done.stdout

    assert make(has_gpu=False) == (False, True)
    publish(tmp_path / "pytorch")
    assert make(has_gpu=True) == (False, False)
    assert make(has_gpu=False) == (True, False)
