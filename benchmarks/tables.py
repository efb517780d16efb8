"""Markdown tables, and their place in the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table under its title; a short row is padded."""
    lines = [headings, *([*row, *[""] * (len(headings) - len(row))] for row in rows)]
    head, *body = (f"| {' | '.join(map(str, line))} |" for line in lines)
    return "\n".join([title, "", head, "|---" * len(headings) + "|", *body])


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.9995 else (seconds * 1e3, "ms")
    return f"{value:.3g} {unit}"


def ratio(value: float) -> str:
    return f"{value:.0f}x" if value >= 10 else f"{value:.1f}x"


def replace_section(page: Path, section: str, text: str) -> None:
    """Put text between the page's ``<!-- section -->`` and ``<!-- /section -->``."""
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    new, found = re.subn(f"{start}.*{end}", lambda _: f"{start}\n\n{text}\n\n{end}", page.read_text(), flags=re.S)
    if not found:
        raise ValueError(f"{page} has no place for these tables. Add the lines {start} and {end}.")
    page.write_text(new)


def replace_table(page: Path, text: str) -> None:
    """Replace the page's table that has the same headings as the one in text."""
    rows = text[text.index("\n|") + 1 :]
    pattern = re.escape(rows.partition("\n")[0]) + r"(\n\|.*)+"
    new, found = re.subn(pattern, lambda _: rows, page.read_text())
    if found != 1:
        raise ValueError(f"{page} has {found} tables with these headings, not one:\n{text}")
    page.write_text(new)
