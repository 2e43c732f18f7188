"""Make the simulated example plant that `softsense demo` uses.

Runs the IWA BSM2 benchmark plant (closed loop, from the `bsm2-python` package), averages it
by the hour as a historian would, and adds probe noise and one lab sample a day.

    pip install bsm2-python pandas
    python examples/plant/make_data.py deploy/softsense_deploy/example_plant

It takes about four CPU seconds a simulated day.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from bsm2_python.bsm2_cl import BSM2CL

START = "2024-01-01"
SETTLING_DAYS = 10
SEED = 2024

# Positions in a BSM2 stream vector.
ORGANICS = slice(0, 7)
OXYGEN, AMMONIA, SOLIDS, FLOW, TEMPERATURE = 7, 9, 13, 14, 15

# Column: (relative noise, absolute noise, decimals).
PROBES = {
    "flow": (0.02, 0.0, 0),
    "temperature": (0.0, 0.05, 2),
    "influent_cod": (0.04, 0.0, 0),
    "influent_solids": (0.04, 0.0, 0),
    "oxygen_3": (0.02, 0.02, 2),
    "oxygen_5": (0.02, 0.02, 2),
    "mlss": (0.015, 0.0, 0),
}
LAB_TESTS = {"cod": (0.02, 0.0, 1), "solids": (0.03, 0.0, 1), "ammonia": (0.03, 0.01, 2)}


def simulate(days: int) -> pd.DataFrame:
    """Return the plant's true hourly averages, each stamped at the end of its hour."""
    plant = BSM2CL(endtime=days + SETTLING_DAYS, tempmodel=True)
    for minute in range(len(plant.simtime)):
        plant.step(minute)
    influent, effluent = plant.y_in_all, plant.y_eff_all
    minutes = pd.DataFrame(
        {
            "flow": influent[:, FLOW],
            "temperature": plant.y_out5_all[:, TEMPERATURE],
            "influent_cod": influent[:, ORGANICS].sum(axis=1),
            "influent_solids": influent[:, SOLIDS],
            "oxygen_3": plant.y_out3_all[:, OXYGEN],
            "oxygen_5": plant.y_out5_all[:, OXYGEN],
            "mlss": plant.y_out5_all[:, SOLIDS],
            "cod": effluent[:, ORGANICS].sum(axis=1),
            "solids": effluent[:, SOLIDS],
            "ammonia": effluent[:, AMMONIA],
        }
    ).iloc[SETTLING_DAYS * 1440 :]
    minutes.index = pd.date_range(START, periods=len(minutes), freq="min", name="time")
    hours = minutes.resample("h", label="right").mean().iloc[: days * 24]
    return hours.round(dict.fromkeys(LAB_TESTS, 2))


def measure(exact: pd.DataFrame) -> pd.DataFrame:
    """Return what the plant's staff would see: noisy probes and a daily lab sample."""
    rng = np.random.default_rng(SEED)
    seen = pd.DataFrame(index=exact.index)
    for name, (relative, absolute, decimals) in (PROBES | LAB_TESTS).items():
        spread = np.hypot(relative * exact[name], absolute)
        seen[name] = (exact[name] + rng.normal(0, spread)).clip(lower=0).round(decimals)
    # A sample at a different hour each day lets a model learn the daily cycle.
    hours = np.repeat(rng.integers(24, size=len(seen) // 24), 24)
    seen.loc[np.arange(len(seen)) % 24 != hours, list(LAB_TESTS)] = np.nan
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the simulated example plant.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=240)
    args = parser.parse_args()
    exact = simulate(args.days)
    measure(exact).to_csv(args.folder / "history.csv", float_format="%g")
    exact[list(LAB_TESTS)].to_csv(args.folder / "truth.csv")


if __name__ == "__main__":
    main()
