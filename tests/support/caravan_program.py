"""Runs the program as a user would."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Caravan:
    """Keyword arguments, such as `env` and `timeout`, go to `subprocess`."""

    command: list[str]

    def under(self, *launcher: object) -> "Caravan":
        """The same program, started by an emulator or another launcher."""
        return Caravan([*map(str, launcher), *self.command])

    def linked_as(self, link: Path) -> "Caravan":
        """The same program, started through a new link."""
        link.symlink_to(Path(self.command[-1]).resolve())
        return Caravan([*self.command[:-1], str(link)])

    def line(self, *arguments: object) -> list[str]:
        return [*self.command, *map(str, arguments)]

    def run(self, *arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        options.setdefault("timeout", 600)
        return subprocess.run(
            self.line(*arguments), capture_output=True, encoding="utf-8", check=False, **options
        )

    def json(self, *arguments: object, **options: Any) -> Any:
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def error(self, status: int, *arguments: object, **options: Any) -> str:
        """The message of a command that must fail with this status."""
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        message: str = json.loads(done.stdout)["error"]["message"]
        assert message in done.stderr
        return message
