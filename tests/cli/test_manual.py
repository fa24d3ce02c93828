"""The man page and bash's completions, against `--help`. tests/install has the other shells."""

import re
import subprocess

from caravan_program import Caravan


def commands_in_help(caravan: Caravan) -> list[str]:
    return re.findall(r"^  ([a-z]+) {2,}[A-Z]", caravan.run("--help").stdout, re.M)


def flags_in_help(caravan: Caravan, command: str) -> set[str]:
    lists = re.findall(r"^  (-\S+)", caravan.run(command, "--help").stdout, re.M)
    return {name for names in lists for name in names.split(",") if name}


def complete(script: str, line: str) -> list[str]:
    words = line.split(" ")
    call = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _caravan "$1" "${@: -1}" "${@: -2:1}"'
    program = f'{script}\n{call}; echo "${{COMPREPLY[@]}}"'
    return subprocess.check_output(["bash", "-s", *words], input=program, text=True).split()


def test_every_command_and_flag_is_in_the_page_and_is_completed(caravan: Caravan) -> None:
    page = caravan.run("manual").stdout.replace("\\-", "-").replace("\\&", " ")
    sections = dict(re.findall(r"^\.SS caravan (\S+)\n(.*?)(?=^\.S[SH])", page, re.M | re.S))
    script = caravan.run("completions", "bash").stdout
    commands = commands_in_help(caravan)
    assert {"run", "worker"} <= set(commands) <= set(complete(script, "caravan "))
    for command in commands:
        flags = flags_in_help(caravan, command)
        assert "--json" in flags
        assert flags <= set(re.findall(r"-[\w-]+", sections[command]))
        assert flags <= set(complete(script, f"caravan {command} -"))


def test_bash_completes_values_and_the_default_command(caravan: Caravan) -> None:
    script = caravan.run("completions", "BASH").stdout
    assert complete(script, "caravan wo") == ["worker"]
    assert complete(script, "caravan serve --split ") == ["auto", "tensor", "pipeline"]
    assert complete(script, "caravan --dump-l") == ["--dump-logits"]
    assert complete(script, "caravan -m x --kv-cache-dtype f3") == ["f32"]
    assert complete(script, "caravan run -n ") == []
    assert complete(script, "caravan completions z") == ["zsh"]
    assert "bash, zsh, fish" in caravan.error(2, "completions", "csh")
