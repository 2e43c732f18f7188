"""Cut rows into blocks, so that working arrays stay small however many rows there are."""

BLOCK_NUMBERS = 1 << 16
MIN_BLOCK_ROWS = 256


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, count, step)]


def row_blocks(rows: int, width: int) -> list[slice]:
    """Cover the rows, for work that takes `width` numbers a row."""
    return slices(rows, max(BLOCK_NUMBERS // width, MIN_BLOCK_ROWS))
