"""What a service stores: jobs, datasets, models and reports, in SQL and an array store."""

from chaoscast_registry.registry import Registry

__all__ = ["Registry"]
