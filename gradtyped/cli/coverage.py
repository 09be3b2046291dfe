"""`gradtyped coverage`: the share of tensor expressions whose shape is known."""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gradtyped.checker.api import COLUMNS, File, Level, Project, Row
from gradtyped.cli.formats import place_text
from gradtyped.cli.reading import Reading

# How many expressions are known to each level, and with their rank or without.
Levels = Counter[tuple[Level, bool]]
# For each cause, the expressions that it cost at each file, cell and line.
Losses = dict[str, Counter[tuple[str, int | None, int]]]


def run(options: argparse.Namespace) -> int:
    project = Project(options.paths, python=options.python, entries=options.entries, observe=True)
    reading = Reading(project)
    files: dict[str, Levels] = {}
    losses: Losses = defaultdict(Counter)
    given_up: list[dict[str, Any]] = []
    models: list[dict[str, Any]] = []
    for file in reading:
        models += (_model(file, row) for row in file.models())
        levels = files[str(file.path)] = Levels()
        for status in file.tensors():
            levels[status.level, status.ranked] += 1
            if status.loss is not None:
                losses[status.loss.cause][
                    str(file.path), *file.cell_and_line(status.loss.line)
                ] += 1
        for name, line, loss in file.given_up():
            place = _place(str(file.path), *file.cell_and_line(line))
            given_up.append({"name": name, **place, "cause": loss and loss.cause})
    report = _report(files, losses)
    report["given_up"], report["models"] = given_up, models
    print(json.dumps(report) if options.output == "json" else _as_text(report, options.losses))
    if reading.unreadable:
        return 2
    # With nothing to count, a threshold must not pass: the paths are more likely wrong.
    if (report["total"]["percent"] or 0) < options.fail_under:
        print(f"coverage is under {options.fail_under:g}%", file=sys.stderr)
        return 1
    return 0


def _report(files: dict[str, Levels], losses: Losses) -> dict[str, Any]:
    ranked = sorted(losses.items(), key=lambda loss: (-loss[1].total(), loss[0]))
    return {
        "total": _counts(sum(files.values(), Levels())),
        "files": [{"file": file, **_counts(levels)} for file, levels in files.items()],
        "losses": [
            {
                "cause": cause,
                "cost": places.total(),
                "places": [
                    {**_place(*place), "cost": cost}
                    for place, cost in sorted(places.items(), key=lambda p: (-p[1], p[0]))
                ],
            }
            for cause, places in ranked
        ],
    }


def _model(file: File, row: Row) -> dict[str, Any]:
    cells = {
        column: {"verdict": cell.verdict, "place": cell.place, "uses": [*map(str, cell.uses)]}
        for column, cell in row.cells.items()
    }
    return {"name": row.model, **_place(str(file.path), *file.cell_and_line(row.line)), **cells}


def _place(file: str, cell: int | None, line: int) -> dict[str, Any]:
    return {"file": file, **({"cell": cell} if cell else {}), "line": line}


def _counts(levels: Levels) -> dict[str, float | None]:
    total, ranked = levels.total(), sum(levels[level, True] for level in Level)
    unknown, partly, known = (levels[level, True] + levels[level, False] for level in Level)
    return {
        "tensors": total,
        "known": known,
        "partly": partly,
        "unknown": unknown,
        "ranked": ranked,
        "percent": _percent(known, total),
        "ranked_percent": _percent(ranked, total),
    }


def _percent(part: int, total: int) -> float | None:
    """Rounded down, so that 100 means all."""
    return 1000 * part // total / 10 if total else None


def _as_text(report: dict[str, Any], most: int) -> str:
    models = [*model_table(report["models"]), *_models(report["given_up"], most)]
    if not report["total"]["tensors"]:
        return "\n".join(["Found no tensor expressions", *models])
    rows = [row for row in report["files"] if row["tensors"]]
    rows.append({"file": "Total", **report["total"]})
    width = max(len(row["file"]) for row in rows)
    columns = "tensors", "known", "partly", "unknown"
    lines = ["File".ljust(width) + "".join(f"{c.title():>9}" for c in (*columns, "cover", "rank"))]
    for row in rows:
        counts = "".join(f"{row[column]:>9}" for column in columns)
        shares = f"{row['percent']:>8.1f}%{row['ranked_percent']:>8.1f}%"
        lines.append(f"{row['file']:<{width}}{counts}{shares}")
    return "\n".join([*lines, *_losses(report["losses"][:most]), *models])


def _losses(losses: list[dict[str, Any]]) -> Iterator[str]:
    heading = "Shapes are lost at"
    width = max([len(heading), *(len(loss["cause"]) for loss in losses)])
    if losses:
        yield f"\nCost  {heading:<{width}}  Place"
    for loss in losses:
        first, *others = loss["places"]
        place = _place_text(first) + f" and {len(others)} more" * bool(others)
        yield f"{loss['cost']:>4}  {loss['cause']:<{width}}  {place}"


def model_table(models: list[dict[str, Any]]) -> Iterator[str]:
    def text(cell: dict[str, Any]) -> str:
        return f"fails at {cell['place']}" if cell["place"] else str(cell["verdict"])

    rows = [[model["name"], *(text(model[column]) for column in COLUMNS)] for model in models]
    heading = ["Model", *("GPU" if c == "gpu" else c.capitalize() for c in COLUMNS)]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    for row in ([], heading, *rows) if rows else ():
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _models(given_up: list[dict[str, Any]], most: int) -> Iterator[str]:
    if given_up:
        yield f"\nNot followed to the end: {len(given_up)}"
    for model in given_up[:most]:
        cause = f", lost at {model['cause']}" if model["cause"] else ""
        yield f"{_place_text(model)}: {model['name']}{cause}"
    if 0 < most < len(given_up):
        yield f"and {len(given_up) - most} more"


def _place_text(place: dict[str, Any]) -> str:
    return place_text(place["file"], place.get("cell"), place["line"])
