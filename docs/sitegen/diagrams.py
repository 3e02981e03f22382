"""Draw a diagram of ``docs/diagrams.toml`` as SVG: columns of cards, joined by arrows."""

import html
import itertools
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parents[1]
#: In pixels: a generous letter, a line of text, a card's margin, and the gaps between cards.
LETTER, LINE, MARGIN, ACROSS, DOWN = 7.4, 20, 12, 44, 12
STYLE = (
    "text{font:14px Helvetica,Arial,sans-serif;fill:#1f2933}"
    ".title{font-weight:bold}.marked{font-weight:bold;fill:#b34700}"
    ".card{fill:#f0f6fb;stroke:#0072b2}path{fill:none;stroke:#616e7c;stroke-width:1.5}"
)
ARROWHEAD = (
    '<marker id="head" markerWidth="8" markerHeight="8" refX="6" refY="4" orient="auto">'
    '<path d="M2 1L6 4L2 7" style="stroke-width:1"/></marker>'
)


class Card(NamedTuple):
    """A title above rows of cells."""

    title: str
    rows: list[list[str]]

    @classmethod
    def parse(cls, text: str) -> "Card":
        title, *lines = text.strip().splitlines()
        return cls(title, [[cell.strip() for cell in line.split("|")] for line in lines])

    @property
    def cell_widths(self) -> list[float]:
        columns = itertools.zip_longest(*self.rows, fillvalue="")
        return [LETTER * max(map(len, cells)) + MARGIN for cells in columns]

    @property
    def width(self) -> float:
        return MARGIN + max(sum(self.cell_widths), LETTER * len(self.title) + 2 * MARGIN)

    @property
    def height(self) -> float:
        return LINE * (len(self.rows) + 1) + MARGIN

    def draw(self, left: float, top: float, width: float) -> Iterator[str]:
        place = f'x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{self.height}"'
        yield f'<rect class="card" {place} rx="6"/>'
        yield _text(self.title, left + MARGIN, top + LINE, "title")
        starts = list(itertools.accumulate(self.cell_widths, initial=left + MARGIN))
        for line, row in enumerate(self.rows, 2):
            for x, cell in zip(starts, row, strict=False):
                style = "marked" if cell.startswith("*") else "cell"
                yield _text(cell.removeprefix("*"), x, top + line * LINE, style)


def _text(words: str, x: float, y: float, style: str) -> str:
    return f'<text class="{style}" x="{x:.0f}" y="{y:.0f}">{html.escape(words)}</text>'


def _arrows(x: float, starts: list[float], ends: list[float]) -> Iterator[str]:
    """Join two columns: card to card if they have as many, and else each to each."""
    same = len(starts) == len(ends)
    for start, end in zip(starts, ends, strict=True) if same else itertools.product(starts, ends):
        route = f"M{x:.0f} {start:.0f}h{ACROSS // 2}V{end:.0f}h{ACROSS // 2 - 2}"
        yield f'<path d="{route}" marker-end="url(#head)"/>'


def svg(columns: list[list[str]]) -> str:
    """Return a diagram. Each column is a list of the texts of its cards."""
    stacks = [[Card.parse(text) for text in column] for column in columns]
    heights = [sum(card.height + DOWN for card in stack) - DOWN for stack in stacks]
    height = max(heights) + 2 * MARGIN
    shapes, left, earlier = [], MARGIN, []
    for stack, own_height in zip(stacks, heights, strict=True):
        width = max(card.width for card in stack)
        top, middles = (height - own_height) / 2, []
        for card in stack:
            shapes += card.draw(left, top, width)
            middles.append(top + card.height / 2)
            top += card.height + DOWN
        shapes += _arrows(left - ACROSS, earlier, middles)
        left, earlier = left + width + ACROSS, middles
    width = round(left - ACROSS + MARGIN)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f"<style>{STYLE}</style>{ARROWHEAD}",
        '<rect width="100%" height="100%" fill="white" rx="6"/>',  # readable on a dark page
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


def refresh() -> None:
    """Write every diagram to ``docs/images``, where it is read without a build too."""
    diagrams = tomllib.loads((DOCS / "diagrams.toml").read_text(encoding="utf-8"))
    for name, columns in diagrams.items():
        (DOCS / "images" / f"{name}.svg").write_text(svg(columns), encoding="utf-8")
