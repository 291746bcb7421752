"""Request bodies from the values that scientists hold: numpy numbers, arrays, ranges and dates."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

from chaoscast.errors import Refused


def encode(body: Mapping[str, Any]) -> bytes:
    members = []
    for field, value in body.items():
        try:
            members.append(f"{json.dumps(field)}:{json.dumps(value, allow_nan=False, default=_plain)}")
        except ValueError:
            raise Refused(f"{field}: NaN and infinity cannot be sent. An open bound is None.") from None
        except TypeError as error:
            raise Refused(f"{field}: {error}.") from None
    return f"{{{','.join(members)}}}".encode()


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent")
