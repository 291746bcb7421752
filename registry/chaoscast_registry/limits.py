"""How much one request or job may ask for. The setting of a limit is `CHAOSCAST_LIMITS__` and its name."""

from pydantic import ByteSize, PositiveFloat, PositiveInt

from chaoscast_emulators.base import InputError, Strict

_MIB = 2**20
_GIB = 2**30


class Limits(Strict):
    request_bytes: ByteSize = ByteSize(64 * _MIB)
    """A JSON or `.npy` request body."""
    upload_bytes: ByteSize = ByteSize(2 * _GIB)
    """An uploaded data or model file, as sent."""
    dataset_bytes: ByteSize = ByteSize(3 * _GIB)
    """The arrays of a dataset that is uploaded, simulated, trained on or reported on, at 8 bytes a value."""
    rollout_bytes: ByteSize = ByteSize(32 * _GIB)
    """The arrays that a rollout stores, at 8 bytes a value."""
    simulation_work: PositiveFloat = 1e12
    """The integration steps of a simulation, times its variables."""
    forecast_work: PositiveFloat = 1e11
    """The multiplications of a forecast or batch: steps × members × the model's cost."""
    forecast_values: PositiveInt = 10_000_000
    """The states that a forecast or batch computes: steps × members × variables."""
    slow_forecasts: PositiveInt = 32
    """The large forecasts that one API process runs or keeps waiting for one key."""
    buffered_bytes: ByteSize = ByteSize(512 * _MIB)
    """The bodies that one API process holds at once, and likewise its unread answers. One key may hold half."""
    stall_seconds: PositiveFloat = 60
    """How long a client may send none of its body, or read none of its answer."""
    report_work: PositiveFloat = 1e15
    """The multiplications of a report, a reconstruction or a backtest."""
    rollout_work: PositiveFloat = 1e15
    """The multiplications of a rollout: steps × members × the model's cost, plus 200 for each variable."""
    model_parameters: PositiveInt = 50_000_000
    """The numbers in one fitted model."""
    candidates: PositiveInt = 1000
    """The trials of one training: candidates × grid points × repeats."""
    queued_jobs: PositiveInt = 1000
    """One key's submitted jobs that wait for a worker or for their trials."""
    job_seconds: PositiveFloat = 86_400
    """The time that one job or trial spends on a worker, over all its turns."""
    job_memory_bytes: ByteSize = ByteSize(16 * _GIB)
    """The resident memory of one job."""
    model_cache_bytes: ByteSize = ByteSize(_GIB)
    """The models that one API process keeps loaded. The least recently used go first."""

    def enforce(self, limit: str, asked: float, field: str, advice: str) -> None:
        """Refuse a request that asks for more than the named limit, blaming its `field`."""
        allowed = getattr(self, limit)
        if asked > allowed:
            raise InputError(
                f"{field}: this asks for {self.spell(limit, asked)}, and the limit {limit} is "
                f"{self.spell(limit, allowed)}; {advice}."
            )

    @staticmethod
    def spell(limit: str, amount: float) -> str:
        """An amount of what the named limit counts, for a message."""
        if limit.endswith("_bytes"):
            return ByteSize(amount).human_readable(separator=" ")
        return f"{amount:,.0f}" if amount < 1e9 else f"{amount:.3g}"
