"""The ratios as an SVG bar chart."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

from matchups import NAMES
from results import Results
from standings import Standing, standings
from table import amount, times

# Mid-tones, which show on a white page and on a black one.
INK = "#747c86"
BAR = "#2f81f7"
MARK = "#d9730d"
WIDTH = 860
BARS_LEFT = 160
BARS_WIDTH = 360
GAP = 14
TOP = 58
ROW_HEIGHT = 26
LINE_HEIGHT = 18


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'


def mark(x: float, y: float) -> str:
    return f'<rect x="{x - 1.5:.1f}" y="{y - 16:g}" width="3" height="22" fill="{MARK}"/>'


def draw_row(row: Standing, y: int, pixels_each: float) -> Iterator[str]:
    case = row.case
    right = BARS_LEFT + BARS_WIDTH
    yield text(BARS_LEFT - 10, y, case.name + (" *" if case.remark else ""), 'text-anchor="end"')
    if row.ratio and row.brant and row.rival:
        yield (f'<rect x="{BARS_LEFT}" y="{y - 13}" width="{row.ratio * pixels_each:.1f}" '
               f'height="16" rx="2" fill="{BAR}"/>')
        yield text(right + 58, y, times(row.ratio), 'text-anchor="end" font-weight="bold"')
        yield text(right + 66, y, NAMES[row.rival.trial.runner] + (" ‡" if row.lacking() else ""))
    else:
        yield text(right + 66, y, "no peer" if row.brant else "no figure")
    if row.brant:
        yield text(right + 240, y, amount(case, row.brant.median), 'text-anchor="end"')
    if case.ratio or case.bound:
        outcome = row.outcome().split()[0].rstrip(":")
        yield text(right + 258, y, outcome + ("" if row.verdict() == row.outcome() else " §"))
    if case.ratio:
        yield mark(BARS_LEFT + case.ratio * pixels_each, y)


def footnotes(results: Results, rows: list[Standing]) -> Iterator[str]:
    for remark in sorted({row.case.remark for row in rows if row.case.remark}):
        yield f"* memif is {remark}."
    if lacking := sorted({name for row in rows if row.ratio for name in row.lacking()}):
        yield f"‡ An incomplete field, without {', '.join(lacking)}."
    if any(row.verdict() != row.outcome() for row in rows):
        yield "§ Brant failed in some rounds."
    cut = "" if results.is_finished else ", cut short"
    yield f"Medians. Rounds: {results.rounds}{cut}. {results.machine}."


def draw(results: Results) -> str:
    rows = standings(results)
    pixels_each = (BARS_WIDTH - GAP) / max(max(row.ratio or 1, row.case.ratio) for row in rows)
    right = BARS_LEFT + BARS_WIDTH
    heading = "How many times better Brant does than the peer"
    parts = [f"<title>{heading}</title>",
             text(BARS_LEFT, 24, heading, 'font-weight="bold"'),
             text(right + 240, 24, "Brant", 'text-anchor="end" font-weight="bold"'),
             text(right + 258, 24, "Target", 'font-weight="bold"'), mark(right + 322, 24)]
    y = TOP
    for row in rows:
        parts += draw_row(row, y, pixels_each)
        y += ROW_HEIGHT
    for note in footnotes(results, rows):
        parts.append(text(BARS_LEFT, y + 4, note, 'font-size="12"'))
        y += LINE_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{y}" '
        f'viewBox="0 0 {WIDTH} {y}" font-family="Helvetica, Arial, sans-serif" font-size="14" '
        f'fill="{INK}">', *parts, "</svg>\n"])
