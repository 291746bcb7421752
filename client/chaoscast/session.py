"""What every handle on something stored shares: the connection, and the way that jobs are started."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from chaoscast.jobs import Job, Result
from chaoscast.options import given
from chaoscast.transport import Record, Transport, route
from chaoscast.uploads import Data, as_file


@dataclass(frozen=True)
class Session:
    http: Transport
    progress: bool

    def job(self, info: Record, finish: Callable[[Record], Result]) -> Job[Result]:
        return Job(self.http, info, finish, self.progress)

    def start(self, path: str, body: Mapping[str, Any], finish: Callable[[Record], Result]) -> Job[Result]:
        return self.job(self.http.call("POST", path, given(**body)), finish)

    def start_upload(
        self, data: Data, name: str | None, options: Mapping[str, Any], finish: Callable[[Record], Result]
    ) -> Job[Result]:
        with as_file(data, name) as (path, filename, implied), path.open("rb") as file:
            fields = {field: _form_value(value) for field, value in (implied | given(**options)).items()}
            info = self.http.call("POST", route("datasets"), data=fields, files={"file": (filename, file)})
        return self.job(info, finish)


def _form_value(value: Any) -> str | list[str]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return str(value)
    names = [str(name) for name in value]
    # A form may have a thousand fields, and a grid has more sites than that.
    return names if any("," in name for name in names) else ",".join(names)
