"""Jobs for the tests of standing workers."""

import functools
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caravan_program import Caravan
from workers import PATIENCE_S, wait_for


@dataclass(frozen=True)
class Job:
    """A short answer that every node given has a part in."""

    caravan: Caravan
    model: Path

    @property
    def words(self) -> list[object]:
        what = ["-m", self.model, "--prompt-tokens", "3,1,4,1,5", "-n", 4, "--ignore-eos"]
        return ["run", *what, "--temp", 0, "-t", 1, "--split", "tensor"]

    @functools.cached_property
    def expected(self) -> str:
        return str(self.caravan.json(*self.words)["logits_hash"])

    def check(self, *flags: object, **options: Any) -> Any:
        """The result, which must have the hash of one node and no recovery."""
        result = self.caravan.json(*self.words, *flags, timeout=4 * PATIENCE_S, **options)
        assert (result["logits_hash"], result["recoveries"]) == (self.expected, 0)
        return result

    def error(self, status: int, *flags: object, **options: Any) -> str:
        return self.caravan.error(status, *self.words, *flags, timeout=PATIENCE_S, **options)


class EndlessJob:
    """It is decoding at the start of the `with` block, and killed at its end. The model needs a
    tokenizer."""

    def __init__(self, job: Job, *flags: object) -> None:
        self._answer, self._notes = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        endless = ["-n", 100000, "-c", 100032, "--temp", 2, "--seed", 1]
        line = job.caravan.line(*job.words, *endless, *flags)
        self.process = subprocess.Popen(line, stdout=self._answer, stderr=self._notes)

    def __enter__(self) -> "EndlessJob":
        try:
            self.await_progress()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._answer.close()
        self._notes.close()

    def notes(self) -> str:
        return os.pread(self._notes.fileno(), 1 << 20, 0).decode(errors="replace")

    def await_note(self, phrase: str) -> None:
        wait_for(lambda: phrase in self.notes() or self.process.poll() is not None, self.notes)
        assert phrase in self.notes()

    def await_progress(self) -> None:
        def written() -> int:
            assert self.process.poll() is None, self.notes()
            return os.fstat(self._answer.fileno()).st_size

        before = written()
        wait_for(lambda: written() > before, self.notes)
