"""Long runs of a model."""

from typing import Self

import pandas as pd

from chaoscast.datasets import Dataset
from chaoscast.forecasts import announce, trust_warnings
from chaoscast.session import Session
from chaoscast.transport import Record, route


class Rollout(Dataset):
    """A dataset like any other, which also knows how its run went."""

    def __init__(self, session: Session, info: Record, result: Record) -> None:
        super().__init__(session, info)
        self.result = result
        self.warnings = trust_warnings(result["warnings"])
        self.climate = pd.DataFrame(result["climate"], index=self.variables, dtype=float)
        """The `mean` and `std` of each variable over every step, stored or not."""

    @classmethod
    def of(cls, session: Session, result: Record) -> Self:
        rollout = cls(session, session.http.get(route("datasets", result["dataset"])), result)
        announce(rollout.warnings)
        return rollout
