"""The sizes past which reading is refused."""

from softsense_agent.errors import SoftsenseError

MAX_TEXT_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_WORKBOOK_CELLS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 400_000_000

_SMALLER = "Export a shorter period, a longer step or fewer signals."


def check_limit(origin: str, count: int, limit: int, things: str, fix: str = _SMALLER) -> None:
    if count > limit:
        raise SoftsenseError(f"{origin}: {count:,} {things}, and the limit is {limit:,}. {fix}")
