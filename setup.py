"""What pyproject.toml cannot say. `scrapyd-deploy` also builds its egg by running this file."""

from pathlib import Path

import setuptools
from setuptools.command.build_py import build_py


class BuildWithOldNames(build_py):
    """Puts `shardcrawl.pth` beside the package, in an editable install too."""

    def run(self) -> None:
        super().run()
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file("shardcrawl.pth", str(Path(folder, "shardcrawl.pth")))


# The licence stands here because the setuptools of Python 3.11, which `scrapyd-deploy` may run, refuses the
# form that pyproject.toml has for it.
setuptools.setup(license="MIT", cmdclass={"build_py": BuildWithOldNames})
