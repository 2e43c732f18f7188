"""Cut rows into blocks, so that working arrays stay small however many rows there are."""

from collections.abc import Iterator

BLOCK_NUMBERS = 1 << 16
MIN_BLOCK_ROWS = 256


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Yield slices that cover the rows, for work that takes `width` numbers a row."""
    step = max(BLOCK_NUMBERS // width, MIN_BLOCK_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))
