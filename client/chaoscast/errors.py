"""What can go wrong, as the caller sees it. Every message is a sentence that names the cause."""


class ChaoscastError(Exception):
    """The base of every error that the client raises."""


class Refused(ChaoscastError, ValueError):
    """The request or its data are at fault. Sending it again will not help."""


class NotFound(Refused):
    """There is no such dataset, model, report or job."""


class Conflict(Refused):
    """The request clashes with what is stored, as when deleting something that is in use."""


class NotAuthorized(ChaoscastError):
    """The key is missing, wrong, or does not allow this."""


class Unavailable(ChaoscastError, ConnectionError):
    """The service cannot be reached, is too busy, or failed."""


class JobFailed(ChaoscastError):
    """A job ended without a result: it failed or was cancelled."""


class MissingExtra(ChaoscastError, ImportError):
    """An optional part of chaoscast is not installed."""


class TrustWarning(UserWarning):
    """The service doubts part of its answer. `code` says why, and `step` from where on."""

    def __init__(self, code: str, step: int, detail: str) -> None:
        super().__init__(code, step, detail)
        self.code, self.step, self.detail = code, step, detail

    def __str__(self) -> str:
        return f"{self.code} at step {self.step}: {self.detail}"
