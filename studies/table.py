"""Every study, by name. Each has `measure`, which gives its numbers, and `draw`, which needs nothing but those."""

import json
from pathlib import Path
from types import ModuleType

from studies.beyond import echo_and_noise, tipping, two_level, yu_wang
from studies.feng import bvam, kuramoto
from studies.lab import Lab
from studies.scher_messori import attractor, cuts, neurons, ramps63, ramps96, spectra, tuning

STUDIES: dict[str, ModuleType] = {
    study.__name__.rpartition(".")[2]: study
    for study in (
        *(attractor, cuts, neurons, spectra, ramps63, ramps96, tuning),
        *(kuramoto, bvam),
        *(echo_and_noise, two_level, yu_wang, tipping),
    )
}


def measure(name: str, lab: Lab, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"size": lab.size} | STUDIES[name].measure(lab), default=lambda array: array.tolist())
    # JSON has no NaN, and runs that diverge leave some.
    (folder / f"{name}.json").write_text(json.dumps(json.loads(text, parse_constant=lambda _: None)))


def draw(name: str, folder: Path) -> None:
    numbers = json.loads((folder / f"{name}.json").read_text())
    STUDIES[name].draw(numbers).savefig(folder / f"{name}.png", dpi=80)
