"""Numbers that the environment may set."""

import math
import os
from contextlib import suppress


def positive_setting(name: str, default: float) -> float:
    text = os.environ.get(name) or default
    with suppress(ValueError):
        if 0 < (number := float(text)) < math.inf:
            return number
    raise ValueError(f"{name} must be a positive number, such as {default}. It is {text!r}.")
