"""Ten networks on the whole Lorenz 63 attractor, of which the one with the truest density is kept (their figure 1)."""

from matplotlib.figure import Figure

from chaoscast import Model
from studies import drawing
from studies.lab import SEARCH, Lab, Record, described, mae, report
from studies.scher_messori.setting import NETWORK, dense, long_run, lorenz63, run_steps, thinned


def chosen_network(lab: Lab) -> Model:
    return lab.train(lorenz63(lab)[0], dense(lab), repeats=lab.seeds(10, smoke=2), rule="density")[0]


def measure(lab: Lab) -> Record:
    data, test = lorenz63(lab)
    network = chosen_network(lab)
    board = network.leaderboard().query("family == 'mlp'")
    rows, maps, runs = [], {}, {"Lorenz 63": thinned(test.to_numpy())}
    for label, model in {NETWORK: network, SEARCH: lab.search(data)}.items():
        found = report(model, test, plane=("x", "z"), starts=lab.pick(300, 20_000, None), climate_steps=run_steps(lab))
        climate = {name: found.info["climate"][name] for name in ("density_rmse", "repeated_points")}
        rows.append(described(label, model) | {"mae": mae(found), "equations": model.equations} | climate)
        maps[label], runs[label] = found.info["error_map"], long_run(lab, model, test)
    scores = board[["seed", "chosen", "one_step_rmse", "valid_steps", "density_rmse", "repeats_points"]]
    return {"rows": rows, "networks": scores.to_dict("records"), "maps": maps, "runs": runs}


def draw(numbers: Record) -> Figure:
    figure, axes = drawing.panels(2, 3, sharex=True, sharey=True)
    for panel, (label, states) in zip(axes[0], numbers["runs"].items(), strict=True):
        drawing.butterfly(panel, states, label)
    grid = numbers["maps"][NETWORK]
    meshes = [
        drawing.error_map(axes[1, 0], grid, "change in one step", (1e-2, 0.3), grid["persistence_mae"]),
        drawing.error_map(axes[1, 1], grid, "its one-step MAE", (3e-4, 3e-2)),
        drawing.error_map(axes[1, 2], numbers["maps"][SEARCH], "its one-step MAE", (1e-11, 1e-7)),
    ]
    for mesh in meshes:
        figure.colorbar(mesh)
    figure.supxlabel("x")
    figure.supylabel("z")
    return figure
