"""The disk cache of kernels."""

import json
import os
import subprocess
import sys

HEAD = "from chaoscast_emulators.kernels.compiler import inlined, kernel\n"
SOURCES = {
    "__init__": "",
    "constants": "GAIN = 2.0\n",
    "piece": HEAD + "from .constants import GAIN\n@inlined\ndef scaled(x):\n    return GAIN * x\n",
    "user": HEAD + "from parts import piece\n@kernel('f8(f8)')\ndef run(x):\n    return piece.scaled(x) + 1\n",
    "bystander": HEAD + "@kernel('f8(f8)')\ndef run(x):\n    return -x\n",
    "maker": HEAD + "def around(inner):\n    return kernel('f8(f8)')(lambda x: inner(x))\n",
    "given": "from numba.extending import register_jitable\n@register_jitable\ndef shifted(x):\n    return x + 5\n",
}
PROGRAM = """
import json
from parts import bystander, given, maker, user
kernels = user.run, maker.around(given.shifted), bystander.run
print(json.dumps([[each(10.0), "cached" if each.stats.cache_hits else "compiled"] for each in kernels]))
"""


def test_a_change_recompiles_the_kernels_that_depend_on_it_and_no_others(tmp_path):
    def run_with(sources):
        for name, source in sources.items():
            (tmp_path / "parts" / f"{name}.py").write_text(source)
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return json.loads(subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, env=env))

    (tmp_path / "parts").mkdir()
    assert run_with(SOURCES) == [[21, "compiled"], [15, "compiled"], [-10, "compiled"]]
    assert run_with({"constants": "GAIN = 3.0\n"}) == [[31, "compiled"], [15, "cached"], [-10, "cached"]]
    changed = {"given": SOURCES["given"].replace("5", "7")}
    assert run_with(changed) == [[31, "cached"], [17, "compiled"], [-10, "cached"]]
