"""Keeps ParlAI from reading a .opt file on our agents' behalf.

ParlAI unpickles one that isn't UTF-8, imports the class that it names, and lets its paths beat the
command's. Our model files need none. With their `-m`, stock agents' files are read as ever.
"""

import json
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai.core import agents
from parlai.core.loader import load_agent_module
from parlai.core.opt import Opt

from parlai_pmem.errors import InputError
from parlai_pmem.model_header import read_header, resembles_ours
from parlai_pmem.plugin.exits import exit_on_bad_input
from parlai_pmem.plugin.patches import stock_files
from parlai_pmem.plugin.patches.our_runs import TASKS
from parlai_pmem.plugin.process import is_parlai_command


class _JsonOpt(Opt):
    @classmethod
    def load(cls, optfile: str) -> Opt:
        try:
            return Opt(json.loads(Path(optfile).read_text(encoding="utf-8")))
        except (TypeError, ValueError):
            raise InputError(f"{optfile}: isn't a JSON object of options, in UTF-8") from None


def extend(params: ModuleType) -> None:
    """`params` is `parlai.core.params`, which has just been loaded."""
    get_model_name, load_known_opts = params.get_model_name, params.ParlaiParser._load_known_opts
    add_task_args = params.ParlaiParser.add_task_args
    from_opt_file, compare = agents.create_agent_from_opt_file, agents.compare_init_model_opts

    @exit_on_bad_input()
    def name_model(opt: dict[str, Any]) -> Any:
        name = opt.get("model") or _implied_agent(opt)
        if not name and opt.get("model_file"):
            stock_files.warn_of_pickled_options(opt["model_file"])
        name = name or get_model_name(opt)
        if not name and _cannot_go_on(opt):
            read_header(Path(opt["model_file"]))  # which says what is wrong with it
        return name

    @exit_on_bad_input()
    def load_preset(parser: Any, name: str, parsed: dict[str, Any]) -> None:
        if _is_ours(parsed.get("model")) or _stored_kind(parsed):
            _JsonOpt.load_init(name)
        load_known_opts(parser, name, parsed)

    @exit_on_bad_input()
    def create_agent(opt: Opt) -> Any:
        if not (name := _our_agent(opt)):
            with nullcontext() if opt.get("model") else stock_files.loading_weights_only():
                return from_opt_file(opt)
        paths = {key: opt[key] for key in ("model_file", "init_model") if opt.get(key)}
        merged = Opt({**opt, **opt.get("override", {}), **paths, "model": name})
        if opt.get("init_model") == f"{opt['model_file']}.checkpoint":
            opt["init_model"] = None  # or training's final report would be of the checkpoint
        return load_agent_module(name)(merged)

    @exit_on_bad_input()
    def compare_with_init_model(opt: Opt, current: Opt) -> None:
        if not _our_agent(current):
            compare(opt, current)

    @exit_on_bad_input()
    def add_task_flags(parser: Any, task: str, partial: Opt) -> None:
        try:
            add_task_args(parser, task, partial)
        except ModuleNotFoundError as error:
            if (error.name or "").startswith("parlai.tasks.") and _our_agent(partial):
                raise InputError(f"-t {task}: no such task; ours are {', '.join(TASKS)}") from None
            raise

    params.ParlaiParser.add_task_args = add_task_flags
    params.get_model_name = name_model  # type: ignore[attr-defined]
    params.ParlaiParser._load_known_opts = load_preset
    agents.create_agent_from_opt_file = create_agent
    agents.compare_init_model_opts = compare_with_init_model


def _our_agent(opt: dict[str, Any]) -> str | None:
    """Its name; or None in a stock agent's run. Such an agent would unpickle a file of ours."""
    asked: str | None = opt.get("override", {}).get("model") or opt.get("model")
    if _is_ours(asked):
        return asked
    if asked and (kind := _stored_kind(opt)):
        raise InputError(f"{_our_file(opt)}: holds a model of -m {kind}, not of -m {asked}")
    return _implied_agent(opt)


def _implied_agent(opt: dict[str, Any]) -> str | None:
    """Without `-m`. A file may not choose a class to import, nor should ours answer for it."""
    if (path := _our_file(opt)) and (agent := read_header(path).get("agent")):
        raise InputError(f"{path}: was trained by the agent {agent!r}; if you trust it, add -m")
    return _stored_kind(opt)


def _is_ours(model: str | None) -> bool:
    classes = load_agent_module(model).__mro__ if model else ()
    return any(each.__module__.startswith("parlai_pmem.") for each in classes)


def _stored_kind(opt: dict[str, Any]) -> str | None:
    path = _our_file(opt)
    return str(read_header(path)["kind"]) if path else None


def _our_file(opt: dict[str, Any]) -> Path | None:
    """The file that an agent would load, if it is one of ours."""
    for key in ("model_file", "init_model"):
        if opt.get(key):
            path = Path(agents.modelzoo_path(opt.get("datapath"), opt[key]))
            if path.exists():
                return path if resembles_ours(path) else None
    return None


def _cannot_go_on(opt: dict[str, Any]) -> bool:
    """Whether a command that knows no agent would fail on its `-mf`, with a traceback."""
    if not opt.get("model_file") or not is_parlai_command():
        return False
    needs_model = opt.get("interactive_mode") or "report_filename" in opt
    return bool(needs_model or (opt.get("task") and Path(opt["model_file"]).exists()))
