"""What pyproject.toml cannot say. `scrapyd-deploy` also builds its egg by running this file."""

import sys
from pathlib import Path

import setuptools
from setuptools.command.build_py import build_py

# pip builds with the setuptools that pyproject.toml names. `scrapyd-deploy` takes the one that is installed.
if int(setuptools.__version__.partition(".")[0]) < 77:
    sys.exit(
        f"shardcrawl needs setuptools 77 or later to build an egg, and this is {setuptools.__version__}. "
        "Run: pip install --upgrade setuptools"
    )


class BuildWithOldNames(build_py):
    """Puts `shardcrawl.pth` beside the package, in an editable install too."""

    def run(self) -> None:
        super().run()
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file("shardcrawl.pth", str(Path(folder, "shardcrawl.pth")))


setuptools.setup(cmdclass={"build_py": BuildWithOldNames})
