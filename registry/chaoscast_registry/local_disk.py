"""Refuses a home on a network file system, where SQLite's locks fail and its file can be corrupted."""

from pathlib import Path

import psutil

from chaoscast_registry.errors import RegistryError
from chaoscast_registry.settings import Settings

_NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "lustre", "gpfs", "beegfs", "ceph", "fuse.sshfs", "fuse.glusterfs"}
)


def require_local_home(settings: Settings) -> None:
    if settings.database_url is not None and settings.broker_url is not None:
        return
    if (kind := _file_system(settings.home)) in _NETWORK_FILE_SYSTEMS:
        raise RegistryError(
            f"{settings.home} is on a network file system ({kind}), where SQLite's locks do not work. "
            "Give a folder on a local disk with --home or CHAOSCAST_HOME, and move any earlier state there."
        )


def _file_system(folder: Path) -> str | None:
    """The type of the innermost mount, and of several on one folder the last."""
    if (nearest := next(filter(Path.exists, (folder, *folder.parents)), None)) is None:  # this also wakes an automount
        return None
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((kinds[above] for above in (nearest, *nearest.parents) if above in kinds), None)
