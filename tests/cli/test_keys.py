"""`caravan key`, and keys as people save them."""

import re
import stat
from pathlib import Path

import pytest
from caravan_program import Caravan

DIGITS = "0123456789abcdef" * 2


def test_a_key_is_made_once_and_kept_private(caravan: Caravan, tmp_path: Path) -> None:
    env = {"HOME": str(tmp_path)}
    line = caravan.run("key", env=env).stdout
    file = tmp_path / ".config" / "caravan" / "key"
    assert re.fullmatch("[0-9a-f]{64}\n", file.read_text())
    assert line == f"CARAVAN_KEY={file.read_text().strip()} caravan worker\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    again = caravan.json("key", env=env)
    assert (again["command"], again["created"], again["path"]) == (line.strip(), False, str(file))
    elsewhere = caravan.json("key", env={**env, "XDG_CONFIG_HOME": str(tmp_path / "other")})
    assert elsewhere["created"] and elsewhere["key"] != again["key"]


def test_a_given_key_is_saved_but_replaces_none(caravan: Caravan, tmp_path: Path) -> None:
    file = tmp_path / "key"
    caravan.json("key", "--key-file", file, env={"CARAVAN_KEY": DIGITS})
    assert "differs" in caravan.error(1, "key", "--key-file", file, env={"CARAVAN_KEY": "f" * 32})
    assert file.read_text() == DIGITS + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_key_files_as_editors_save_them(caravan: Caravan, tmp_path: Path, encoding: str) -> None:
    file = tmp_path / "clé du grenier.txt"
    file.symlink_to(tmp_path / "elsewhere")
    file.write_bytes(f"# the attic's boards\r\n\r\n {DIGITS.upper()} \r\n".encode(encoding))
    assert caravan.json("key", "--key-file", file, env={})["key"] == DIGITS


@pytest.mark.parametrize(
    "text, fault",
    [
        ("\n", "is empty"),
        (DIGITS[1:], "has 31 digits"),
        (DIGITS * 33, "has 1056 digits"),
        (DIGITS + "g", "other than 0-9 and a-f"),
        (f"{DIGITS}\n{DIGITS}", "several"),
    ],
    ids=["empty", "short", "long", "not hex", "two"],
)
def test_a_bad_key_is_never_shown(caravan: Caravan, tmp_path: Path, text: str, fault: str) -> None:
    file = tmp_path / "key"
    file.write_text(text)
    worker = ["worker", "--host", "127.0.0.1", "--port", 0]
    from_file = caravan.error(1, *worker, "--key-file", file, timeout=60)
    from_variable = caravan.error(1, *worker, env={"CARAVAN_KEY": text}, timeout=60)
    assert str(file) in from_file and "CARAVAN_KEY" in from_variable
    for message in (from_file, from_variable):
        assert fault in message and "caravan key" in message and DIGITS[1:9] not in message
