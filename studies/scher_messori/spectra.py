"""Lorenz 96 with parts of its spectral space cut out of the training data (their figure 6)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from chaoscast import Dataset
from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, mae, report
from studies.scher_messori.setting import NETWORK, convolutional, without

BOX: Record = {"name": "box", "spectrum": {wavenumber: [0, 10] for wavenumber in range(21)}}


def measure(lab: Lab) -> Record:
    data = lab.simulate("lorenz96", lab.pick(400, 5000, 100_000), 0.1)
    # About one state in fifty lies in the box, and 1,000 are wanted.
    test = lab.simulate("lorenz96", lab.pick(1000, 60_000, 100_000), 0.1, seed=1)
    square = _square(data)
    options: Record = {"regions": [square, BOX], "plane": list(square["spectrum"]), "starts": lab.pick(100, 1000, 1000)}
    rows = []
    maps: Record = {}
    for cut, exclude in {"nothing": [], "square": [square], "box": [BOX]}.items():
        networks = lab.train(data, convolutional(lab), lab.seeds(), **without(*exclude))
        searched = [(SEARCH, lab.search(data, exclude=exclude))] if cut == "square" else []
        for label, model in [*((NETWORK, network) for network in networks), *searched]:
            found = report(model, test, climate_steps=lab.pick(200, 2000, 10_000), **options)
            climate = found.info["climate"]
            rows += [
                {"cut": cut, "region": row["region"], "mae": mae(found, row["region"])}
                | described(label, model)
                | {"count": row["count"], "training_samples": row["training_samples"]}
                | {"time_in_region": climate["model"]["time_in_region"].get(row["region"])}
                | {"true_time_in_region": climate["data"]["time_in_region"].get(row["region"])}
                for row in found.info["rows"]
            ]
            maps.setdefault(cut, found.info["error_map"])
    return {"rows": rows, "square": square["spectrum"], "maps": maps}


def _square(data: Dataset) -> Record:
    """The middle halves of the two wavenumbers whose amplitudes are least correlated."""
    states = data.to_numpy()
    amplitudes = np.abs(np.fft.rfft((states - states.mean()) / states.std()))
    correlations = np.abs(np.corrcoef(amplitudes.T))
    pair = np.unravel_index(correlations.argmin(), correlations.shape)
    return {"name": "square", "spectrum": {int(k): np.quantile(amplitudes[:, k], [0.25, 0.75]).tolist() for k in pair}}


def draw(numbers: Record) -> Figure:
    figure, [axes] = drawing.panels(1, 3)
    rows = pd.DataFrame(numbers["rows"]).query("model == @NETWORK")
    (across, (left, right)), (up, (bottom, top)) = numbers["square"].items()
    typical = rows["mae"].median()
    for cut, panel in zip(("nothing", "square"), axes, strict=False):
        mesh = drawing.error_map(panel, numbers["maps"][cut], f"MAE, {cut} cut out", (typical / 2, typical * 2))
        panel.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, color="red"))
        panel.set(xlabel=f"wavenumber {across}", ylabel=f"wavenumber {up}")
    figure.colorbar(mesh, format="%.3f").ax.yaxis.set_minor_formatter("{x:.3f}")
    errors = rows.pivot_table("mae", ["cut", "seed"], "region", sort=False)
    drawing.dots(axes[2], errors.index.get_level_values("cut"), errors)
    axes[2].set(xlabel="MAE, a dot for each seed", ylabel="cut out")
    figure.legend(title="error in", loc="outside right upper")
    return figure
