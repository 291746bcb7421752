"""A network as its users would otherwise serve it: python -m benchmarks.speed.torch_server ARTIFACT PORT"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from benchmarks.speed.peers import torch_loop
from chaoscast_emulators import Artifact, Emulator
from chaoscast_emulators.base import Floats
from chaoscast_emulators.families.mlp import MlpSpec


class Body(BaseModel):
    history: list[list[float]]
    steps: int


def torch_forecaster(artifact: bytes) -> Callable[[list[list[float]], int], Floats]:
    emulator = Emulator.from_artifact(Artifact.from_bytes(artifact))
    assert isinstance(emulator.spec, MlpSpec)
    loop, scaling = torch_loop(emulator.spec.network(emulator.weights)), emulator.scaling
    return lambda history, steps: scaling.restore(loop(scaling.states(np.array(history)).astype(np.float32), steps)[0])


def main(artifact: str, port: str) -> None:
    app, run = FastAPI(), torch_forecaster(Path(artifact).read_bytes())

    @app.post("/v1/models/{ref}/forecast")
    async def forecast(ref: str, body: Body) -> JSONResponse:
        # On the event loop: in FastAPI's thread pool, the loops would fight for the GIL.
        return JSONResponse({"states": run(body.history, body.steps).tolist()})

    uvicorn.run(app, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
