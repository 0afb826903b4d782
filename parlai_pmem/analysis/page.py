"""Writes a report: one page that needs no other file, the plots, and the numbers as JSON."""

import json
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from parlai_pmem.analysis.plots import Plot
from parlai_pmem.analysis.unknowns import pieces
from parlai_pmem.files import replace


@dataclass
class Report:
    template: str
    details: dict[str, Any]  # what only the page has
    numbers: dict[str, Any] = field(default_factory=dict)
    plots: dict[str, Plot] = field(default_factory=dict)


def write(report: Report, folder: Path, title: str, lack: str) -> Path:
    """`lack` says why there are no dialogs, if there are none. Returns the page's path."""
    environment = Environment(
        loader=PackageLoader("parlai_pmem.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["pieces"] = pieces
    images = {name: b64encode(plot.svg).decode() for name, plot in report.plots.items()}
    page = environment.get_template(report.template).render(
        title=title, lack=lack, numbers=report.numbers, images=images, **report.details
    )
    for name, plot in report.plots.items():
        replace(folder / f"{name}.svg", plot.svg)
        replace(folder / f"{name}.png", plot.png)
    replace(folder / "numbers.json", json.dumps(_with_names(report.numbers), indent=1).encode())
    replace(path := folder / "index.html", page.encode(errors="replace"))
    return path


def _with_names(value: Any) -> Any:
    """`json` would write a named tuple as a bare list."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    return {k: _with_names(v) for k, v in value.items()} if isinstance(value, dict) else value
