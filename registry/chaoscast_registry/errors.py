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


class StorageFull(Unavailable):
    def __init__(self) -> None:
        super().__init__("The service's storage is full. Delete what is no longer needed, or ask its operator.")


class LeaseLost(RegistryError):
    """The job was cancelled or given to another worker, so this attempt may write no more."""
