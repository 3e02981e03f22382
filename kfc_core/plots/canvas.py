"""What every plot shares, the plugins' too: matplotlib on demand, colours, and text as typed."""

from typing import Any

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")


def pyplot() -> Any:
    """Import and return ``matplotlib.pyplot``."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib (kfc-core's 'plot' extra): pip install matplotlib"
        ) from error
    return plt


def axes(ax: Any = None, size: tuple[float, float] = (6.4, 4.2)) -> Any:
    """Return ``ax``, or the axes of a new figure of this size in inches."""
    return pyplot().subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def colours(count: int) -> list[Any]:
    """Return this many colour-blind safe colours."""
    if count <= len(_PALETTE):
        return list(_PALETTE[:count])
    return [pyplot().get_cmap("viridis")(index / (count - 1)) for index in range(count)]


def ink_on(rgba: Any) -> str:
    """Return the colour of text that can be read on this background."""
    return "black" if 0.3 * rgba[0] + 0.59 * rgba[1] + 0.11 * rgba[2] > 0.5 else "white"


def as_typed(label: object) -> str:
    """Return a user's label so that matplotlib shows it as typed.

    Dollar signs would start mathematics, and a legend would drop a label that starts with ``_``.
    """
    text = str(label).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text
