"""The layout, and the .pth file through which ParlAI finds us. The rest is in pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

# They are top-level folders here, but mustn't be top-level packages once installed.
DATA_PACKAGES = {
    "parlai_pmem.leaderboard_specs": "leaderboards",
    "parlai_pmem.opt_presets": "opt_presets",
    "parlai_pmem.zoo": "zoo",
}


class BuildWithHook(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel is made from the install folder, and leaves out the build folder.
        install = self.get_finalized_command("install")
        root = Path(install.install_lib if self.editable_mode else self.build_lib)
        root.mkdir(parents=True, exist_ok=True)
        (root / "parlai_pmem.pth").write_text("import _parlai_pmem_hook\n")


setup(
    packages=[*find_packages(include=["parlai_pmem*"]), *DATA_PACKAGES],
    package_dir=DATA_PACKAGES,
    package_data={
        "": ["py.typed", "**/*.opt", "*.yaml", "**/*.html", "**/*.css", "**/*.js"],
        "parlai_pmem.authoring": ["starter/*.*"],
        "parlai_pmem.moves": ["head.safetensors", "phrases/*.txt"],
        "parlai_pmem.plugin.teachers": ["star.sha256"],
        "parlai_pmem.zoo": ["measured.json", "*/*/model"],
    },
    include_package_data=False,  # the sdist has more: see MANIFEST.in
    py_modules=["_parlai_pmem_hook"],
    cmdclass={"build_py": BuildWithHook},
)
