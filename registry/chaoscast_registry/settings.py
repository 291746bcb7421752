"""The settings of a service. Each is read from the environment, as `CHAOSCAST_` and its name."""

import re
from pathlib import Path
from typing import Literal

from celery.utils.sysinfo import cpu_budget  # type: ignore[attr-defined]  # newer than its stubs
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, make_url

from chaoscast_emulators.training.device import DEVICE_PATTERN
from chaoscast_registry.limits import Limits

_SCHEMES = {
    "database_url": ("postgresql://", "postgres://", "postgresql+psycopg://"),
    "broker_url": ("redis://", "rediss://"),
    "arrays_url": ("file:///", "s3://"),
}
_SERVER_URL = re.compile(r"[a-z3+]+://([^@/?#;\[\]]*@)?([\w.-]*|\[[\w:]+\])(:[0-9]{1,5})?([/?][^@]*)?")


def usable_cores() -> int:
    """Those of the machine, less any that affinity or a container's quota withholds."""
    return int(cpu_budget(use_cgroup_quota=True).count)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CHAOSCAST_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    home: Path = Path("~/.chaoscast")
    """The folder of the database, the broker and the arrays, for each that has no URL."""
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    arrays_url: str | None = None
    """`file:///folder` or `s3://bucket/prefix`. S3 is configured by the usual `AWS_` variables."""
    workers: PositiveInt = Field(default_factory=lambda: min(usable_cores(), 8))
    """How many jobs one `serve` or `worker` command runs at once."""
    threads: PositiveInt | None = None
    """The cores of each job. By default, the workers share the machine equally."""
    device: str = Field("cpu", pattern=DEVICE_PATTERN)
    """Where networks train. The library reads the variable itself; it is here to be checked at the start."""
    lease_seconds: PositiveFloat = 20
    """How long a worker may stay silent before its job goes to another."""
    log_format: Literal["text", "json"] = "text"
    limits: Limits = Limits()

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("database_url", "broker_url", "arrays_url")
    @classmethod
    def _is_a_url(cls, url: SecretStr | str | None, info: ValidationInfo) -> SecretStr | str | None:
        """A library that met a malformed one would quote it, password and all."""
        text = url.get_secret_value() if isinstance(url, SecretStr) else url
        if text is None:
            return None
        schemes = _SCHEMES[str(info.field_name)]
        if not text.startswith(schemes):
            raise ValueError(f"it must begin with {' or '.join(schemes)}")
        if not text.startswith("file:") and not _SERVER_URL.fullmatch(text):
            raise ValueError("it is not a URL; in a password, percent-encode all but letters and digits")
        return url

    @property
    def database(self) -> URL:
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.home / "registry.db"))
        return make_url(self.database_url.get_secret_value()).set(drivername="postgresql+psycopg")

    @property
    def arrays(self) -> str:
        return self.arrays_url or (self.home / "arrays").as_uri()

    @property
    def scratch(self) -> Path:
        """A folder on this machine, for the temporary files of each job."""
        return self.home / "job-scratch"

    @property
    def job_threads(self) -> int:
        return self.threads or max(1, usable_cores() // self.workers)
