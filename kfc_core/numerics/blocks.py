"""Cut rows into blocks whose working arrays stay in the processor's cache."""

from collections.abc import Iterator


def row_blocks(n_rows: int, cells_per_row: int, cells: int = 2**17) -> Iterator[slice]:
    """Yield slices over ``n_rows`` rows, each of about ``cells`` cells, and one row at least."""
    step = max(1, cells // max(1, cells_per_row))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
