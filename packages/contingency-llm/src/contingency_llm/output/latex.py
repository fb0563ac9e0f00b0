"""A table of estimates as LaTeX."""

from __future__ import annotations

from .overview import Cell, Grid

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
    }
)


def _text(text: str) -> str:
    # The braces keep a leading "[" or "*" from being read as an argument of the line break.
    return "{" + text.translate(_ESCAPES) + "}"


def _row(label: str, measure: str, cell: Cell) -> str:
    interval = cell.interval and f"$[{cell.interval.replace(' to ', ', ')}]$"
    measure += f" ({cell.remark})" if cell.remark else ""
    return rf"{_text(label)} & {_text(measure)} & ${cell.value}$ & {interval} \\"


def as_latex(grid: Grid) -> str:
    """A row per estimate, which fits a page's width and may run over several pages."""
    wrapped = r">{\raggedright\arraybackslash}p{0.25\linewidth}"
    lines = [
        r"% Needs \usepackage{array, booktabs, longtable}",
        rf"\begin{{longtable}}{{{wrapped}{wrapped}rr}}",
        r"\toprule",
        rf"{grid.corner.capitalize()} & Measure & Estimate & 95\% interval \\",
        r"\midrule\endhead",
    ]
    for label, cells in grid.rows:
        known = [
            (name, cell) for name, cell in zip(grid.measures, cells, strict=True) if cell.value
        ]
        lines += [_row("" if index else label, *each) for index, each in enumerate(known)]
    return "\n".join([*lines, r"\bottomrule", r"\end{longtable}", ""])
