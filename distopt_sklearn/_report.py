"""Results that print well in a terminal and in Jupyter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

Section = str | Mapping[str, Any]
"""A line of text, or a table as a mapping from heading to column."""


class Report(ABC):
    """Shows its sections as text or HTML. A dataclass that inherits it needs ``repr=False``."""

    @abstractmethod
    def _sections(self) -> list[Section]:
        """Return the lines and tables to show, in order."""

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else _text_table(part) for part in self._sections())

    def _repr_html_(self) -> str:
        parts = (f"<p>{escape(part)}</p>" if isinstance(part, str) else _html_table(part) for part in self._sections())
        return f"<div>{''.join(parts)}</div>"


def format_value(value: Any) -> str:
    """Return a number to four significant digits, and anything else as its text."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "-"
    return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.4g}"


def format_on_scale(values: Any, scale: float) -> list[str]:
    """Return positions with enough digits to tell apart those a hundredth of ``scale`` apart."""
    decimals = max(0, 2 - int(np.floor(np.log10(scale)))) if 0 < scale < np.inf else 99
    return [
        f"{value:.{decimals}f}" if decimals <= 8 and np.isfinite(value) else format_value(value) for value in values
    ]


def _rows(table: Mapping[str, Any]) -> list[tuple[str, ...]]:
    return list(zip(*([heading, *map(format_value, column)] for heading, column in table.items()), strict=True))


def _text_table(table: Mapping[str, Any]) -> str:
    rows = _rows(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.rjust, row, widths)) for row in rows)


def _html_table(table: Mapping[str, Any]) -> str:
    heading, *body = _rows(table)
    head = "".join(f"<th>{escape(cell)}</th>" for cell in heading)
    rows = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in body)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
