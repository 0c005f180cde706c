"""Pages that need no other file and no network, and tables, in which users' text stays text."""

from __future__ import annotations

import base64
import csv
import html
import io
import re
from collections.abc import Iterable, Sequence

from .. import __version__

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c2330; background: #fff; overflow-wrap: break-word }
h2 { margin-top: 2.5rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .9rem; border-bottom: 1px solid #d5d9e0; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
figcaption, footer { color: #4d5668 }
"""
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")


class Html(str):
    """Markup. Any other value that goes into a page is escaped."""


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """An element. Write the attribute `class` as `class_`."""
    listed = "".join(
        f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items()
    )
    closing = "" if name == "img" else f"</{name}>"
    return Html(f"<{name}{listed}>{joined(content)}{closing}")


def joined(parts: Iterable[object]) -> Html:
    return Html(
        "".join(part if isinstance(part, Html) else html.escape(str(part)) for part in parts)
    )


def page(title: str, *parts: object, style: str = "") -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{tag("title", title)}<link rel="icon" href="data:,"><style>{_STYLE}{style}</style>
{tag("h1", title)}
{joined(parts)}
<footer><p>LowFieldDenoise {__version__}</p></footer></html>
"""


def table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    def line(kind: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(kind, cell) for cell in cells))

    lines = line("th", headings), *(line("td", row) for row in rows)
    return tag("div", tag("table", *lines), class_="table")


def image(picture: bytes, description: str) -> Html:
    """`picture` is a PNG or JPEG file's content."""
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
    return tag("img", src=source, alt=description)


def figure(picture: bytes, caption: str) -> Html:
    return tag("figure", image(picture, caption), tag("figcaption", caption))


def csv_text(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (headings, *rows))
    return text.getvalue()


def _as_text(cell: object) -> object:
    """Keeps a spreadsheet from running a name as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
