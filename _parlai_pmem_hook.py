"""Lets ParlAI find our agents, tasks, presets and zoo by their names, without changing its files.

`parlai_pmem.pth` imports this module into every Python program, so it imports nothing heavy, and
does nothing until one of the names below is imported.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# The modules that ParlAI imports for `-m NAME` and `-t NAME`, and ours that stand in for them.
ALIASES = {
    "parlai.agents.pmem.pmem": "parlai_pmem.plugin.agents.pmem",
    "parlai.agents.ssdmn.ssdmn": "parlai_pmem.plugin.agents.ssdmn",
    "parlai.tasks.personalized_babi.agents": "parlai_pmem.plugin.teachers.personalized_babi",
    "parlai.tasks.response_ranking.agents": "parlai_pmem.plugin.teachers.response_ranking",
    "parlai.tasks.slot_tagging.agents": "parlai_pmem.plugin.teachers.slot_tagging",
}
PACKAGES = {name.rpartition(".")[0] for name in ALIASES}
PARSER = "parlai.core.params"  # extended once it has loaded
# Setuptools and pandas 2 warn of calls in ParlAI's own code, which users can do nothing about.
OLD_CALLS = "pkg_resources is deprecated|The previous implementation of stack"


class Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "parlai":
            import warnings

            from parlai_pmem.plugin.patches import interrupts

            interrupts.cover_start_up()
            warnings.filterwarnings("ignore", OLD_CALLS, module=r"parlai\.")
        if name != PARSER and name not in ALIASES and name not in PACKAGES:
            return None
        from importlib.machinery import ModuleSpec, PathFinder

        if name != PARSER:
            return ModuleSpec(name, self, is_package=name in PACKAGES)  # type: ignore[arg-type]
        if (spec := PathFinder.find_spec(name, path)) and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_extend(module: "ModuleType") -> None:
                execute(module)
                from parlai_pmem.plugin.patches.registration import extend

                extend(module)

            spec.loader.exec_module = execute_and_extend  # type: ignore[method-assign]
        return spec

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        if module.__name__ in ALIASES:
            from importlib import import_module

            sys.modules[module.__name__] = import_module(ALIASES[module.__name__])


sys.meta_path.insert(0, Finder())
