"""What the stores raise, beside `InputError`. Each message is a sentence for the user."""


class RegistryError(Exception):
    pass


class NotFound(RegistryError):
    pass


class InUse(RegistryError):
    """Deleting it would break something that depends on it."""


class QueueFull(RegistryError):
    pass


class Unavailable(RegistryError):
    """The database or the array store cannot be used now. Trying again later may work."""


class Misconfigured(Unavailable):
    """The array store refuses the service's key or does not know its bucket. Only the operator can mend that."""


class Damaged(Unavailable):
    """The array store answers, but what should be there is not. Waiting will not bring it back."""

    def __init__(self) -> None:
        super().__init__("The data are damaged or missing in the array store.")


class StorageFull(Unavailable):
    def __init__(self) -> None:
        super().__init__("The service's storage is full. Delete what is no longer needed, or ask its operator.")


class LeaseLost(RegistryError):
    """The job was cancelled or given to another worker, so this attempt may write no more."""
