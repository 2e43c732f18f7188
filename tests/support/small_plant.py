"""A small simulated history whose law is known."""

import numpy as np
import pandas as pd

QUICK = {"population": 8, "iterations": 5, "epochs": 10}
QUICK_FLAGS = [word for name, value in QUICK.items() for word in (f"--{name}", value)]


def small_plant(rows=120, step="1D", drift=0.0):
    """`cod` follows `flow` strongly, `ph` weakly and `noise` not at all; it drifts by `drift`."""
    rng = np.random.default_rng(rows)
    flow, ph, noise, error = rng.normal(size=(4, rows))
    cod = 60 + 8 * flow + 2 * ph + 0.5 * error + np.linspace(0, drift, rows)
    columns = {"flow": 100 + 10 * flow, "ph": 7 + 0.2 * ph, "noise": 5 + noise, "cod": cod}
    return pd.DataFrame(columns, pd.date_range("2023-01-01", periods=rows, freq=step, name="time"))
