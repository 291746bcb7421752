"""Work that the service does in the background, and waiting for it."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from chaoscast.errors import ChaoscastError, JobFailed, Refused, Unavailable
from chaoscast.options import given
from chaoscast.transport import Record, Transport, route
from chaoscast.uploads import Data, as_file, runs_of

Result = TypeVar("Result")

_POLL_SECONDS = 1.0
_OUTAGE_SECONDS = 60.0
"""Jobs outlive a restart of the service, and so should whoever waits for them."""


class Job(Generic[Result]):
    """A job as last seen. `wait` gives what it makes: a dataset, a model, a rollout or a report."""

    def __init__(self, http: Transport, info: Record, finish: Callable[[Record], Result], progress: bool) -> None:
        self._http, self._finish, self._shows_progress = http, finish, progress
        self.info = info
        self.id: str = info["id"]
        self.kind: str = info["kind"]
        self._at_end = ExitStack()

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.kind}, {self.state}>"

    @property
    def state(self) -> Literal["queued", "running", "succeeded", "failed", "cancelled"]:
        return self.info["state"]  # type: ignore[no-any-return]

    @property
    def done(self) -> bool:
        return self.state not in ("queued", "running")

    def refresh(self) -> Self:
        self.info = self._http.get(route("jobs", self.id))
        return self

    def cancel(self) -> Self:
        self.info = self._http.call("POST", route("jobs", self.id, "cancel"))
        return self

    def delete(self) -> None:
        """Forget a job that has ended. What it made stays."""
        self._http.send("DELETE", route("jobs", self.id))

    def wait(self, timeout: float | None = None) -> Result:
        """Raises `JobFailed`, or `TimeoutError` after `timeout` seconds. Giving up leaves the job running."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with _bar(self.kind, self._shows_progress and not self.done) as show:
            while not self.done:
                self._poll(deadline)
                show(self.info)
                if not self.done and time.monotonic() >= deadline:
                    raise TimeoutError(f"The {self.kind} is still {self.state} after {timeout:g} s, as job {self.id}.")
        self._clean_up()
        if self.state == "cancelled":
            raise JobFailed(f"The {self.kind} was cancelled.")
        if self.state == "failed":
            raise JobFailed(f"The {self.kind} failed: {self.info['error']}")
        return self._finish(self.info["result"])

    def cleaning_up(self, cleanup: Callable[[], object]) -> Self:
        """Waiting will call this once, however the job ends."""
        self._at_end.callback(cleanup)
        return self

    def see_through(self) -> Result:
        """Wait as the job's only owner: Ctrl-C cancels it, as it would stop a local computation."""
        try:
            return self.wait()
        except KeyboardInterrupt:
            with suppress(Unavailable):
                self.cancel()
                self._clean_up()
            raise

    def _clean_up(self) -> None:
        with suppress(ChaoscastError):  # the job's own outcome matters more
            self._at_end.close()

    def _poll(self, deadline: float) -> None:
        patience = min(time.monotonic() + _OUTAGE_SECONDS, deadline)
        while True:
            try:
                wait = min(_POLL_SECONDS, max(deadline - time.monotonic(), 0))
                self.info = self._http.get(route("jobs", self.id), wait=round(wait, 3))
                return
            except Unavailable as error:
                if time.monotonic() >= patience:
                    raise Unavailable(f"{error} The {self.kind} may still end; its job is {self.id}.") from None
                time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class Session:
    """What every handle shares: the connection, and the way that jobs are started."""

    http: Transport
    progress: bool

    def job(self, info: Record, finish: Callable[[Record], Result]) -> Job[Result]:
        return Job(self.http, info, finish, self.progress)

    def start(self, path: str, body: Mapping[str, Any], finish: Callable[[Record], Result]) -> Job[Result]:
        return self.job(self.http.call("POST", path, given(**body)), finish)

    def start_upload(
        self, data: Data, name: str | None, options: Mapping[str, Any], finish: Callable[[Record], Result]
    ) -> Job[Result]:
        files, implied, runs = [], dict[str, Any](), runs_of(data)
        with ExitStack() as opened:
            for number, run in enumerate(runs, 1):
                is_file = isinstance(run, str | os.PathLike)
                label = name if number == 1 else None if is_file else f"object {number}"
                path, filename, own = opened.enter_context(as_file(run, label))
                if number > 1 and own != implied:
                    raise Refused(
                        f"data: run {number} has its times under another name, or in another zone, than the first."
                    )
                files.append(("file", (filename, opened.enter_context(path.open("rb")))))
                implied = own
            fields = {field: _form_value(value) for field, value in (implied | given(**options)).items()}
            info = self.http.call("POST", route("datasets"), data=fields, files=files)
        return self.job(info, finish)


def _form_value(value: Any) -> str | list[str]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return str(value)
    names = [str(name) for name in value]
    # A form may have a thousand fields, and a grid has more sites than that.
    return names if any("," in name for name in names) else ",".join(names)


@contextmanager
def _bar(kind: str, shown: bool) -> Iterator[Callable[[Record], None]]:
    """A progress bar in a terminal or a notebook, and nothing in a log."""
    console = Console(stderr=True)
    if not (shown and (console.is_terminal or console.is_jupyter)):
        yield lambda info: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(kind, total=1)
        yield lambda info: bar.update(task, completed=info["progress"], description=_label(info))


def _label(info: Record) -> str:
    return f"{info['kind']} ({info['state']}) {info.get('waiting_reason') or ''}".rstrip()
