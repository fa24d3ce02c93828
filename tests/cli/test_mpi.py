"""One program under the launchers of Open MPI, MPICH and Slurm."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from caravan_program import ROOT, Caravan
from gpus import Gpus
from lab import LAUNCHER_FLAGS, MPIS, Lab
from tiny_models import write_model

PATIENT = ("--peer-timeout", 60)


def need_plugin(caravan: Caravan, mpi: str) -> Path:
    plugin = Path(caravan.command[-1]).parent / f"caravan-mpi-{mpi}.so"
    if not plugin.exists() or not shutil.which(f"mpirun.{mpi}"):
        pytest.skip(f"{mpi} is missing: run `scripts/packages install mpi` and build again")
    return plugin


@pytest.fixture(params=MPIS)
def mpi(request: pytest.FixtureRequest, caravan: Caravan) -> str:
    need_plugin(caravan, request.param)
    return str(request.param)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("mpi")
    return write_model(folder, tokenizer=True, max_position_embeddings=65536)


def ranks(caravan: Caravan, mpi: str, count: int, *wrapper: object) -> Caravan:
    return caravan.under(f"mpirun.{mpi}", *LAUNCHER_FLAGS[mpi], "-n", count, *wrapper)


def greedy(model: Path) -> list[object]:
    return ["-m", model, "-p", r"one\ntwo", "-n", 10, "-e", "--temp", 0, "--ignore-eos", *PATIENT]


def noting_statuses(folder: Path) -> list[object]:
    """A wrapper for each rank. It exits with 0, so that the launcher kills none of them."""
    return ["sh", "-c", f'"$@"; echo $? >>{folder}/statuses', "rank"]


def statuses(folder: Path) -> list[int]:
    return [int(word) for word in (folder / "statuses").read_text().split()]


def test_F8_three_ranks_print_the_one_process_answer_once(
    caravan: Caravan, mpi: str, model: Path, tmp_path: Path
) -> None:
    done = ranks(caravan, mpi, 3, *noting_statuses(tmp_path)).run(*greedy(model))
    assert done.stdout == caravan.run(*greedy(model)).stdout != ""
    assert done.stderr.count("loaded in") == 1
    assert statuses(tmp_path) == [0, 0, 0]


def test_F8_llama_cpps_line_runs_on_three_ranks_and_its_notes_come_once(
    caravan: Caravan, mpi: str, model: Path, tmp_path: Path
) -> None:
    file = tmp_path / "llama-2-7b.Q4_K_M.gguf"
    caravan.json("quantize", "-m", model, "--quantize", "q4_k_m", "-o", file)
    line = ["-m", file, "-p", r"one\ntwo", "-n", 10, "-e", "--seed", 1, *PATIENT]
    answer = caravan.run(*line).stdout
    assert ranks(caravan, mpi, 3).run(*line).stdout == answer != ""
    named = ranks(caravan.linked_as(tmp_path / "llama-cli"), mpi, 3).run(*line, "--mlock")
    assert (named.returncode, named.stdout) == (0, "one\ntwo" + answer)
    assert named.stderr.count("--mlock has no effect") == 1


def test_F9_two_ranks_share_the_weights_and_the_cores(
    caravan: Caravan, mpi: str, model: Path
) -> None:
    alone = caravan.json(*greedy(model))
    result = ranks(caravan, mpi, 2).json(*greedy(model), "--split", "tensor")
    assert result["logits_hash"] == alone["logits_hash"]
    assert [node["name"][:6] for node in result["nodes"]] == ["rank 0", "rank 1"]
    for node in result["nodes"]:
        assert 0 < node["weight_bytes"] < alone["nodes"][0]["weight_bytes"]
        assert node["threads"] == max(alone["nodes"][0]["threads"] // 2, 1)


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
@pytest.mark.parametrize("its_file", ["same", "copied", "changed", "missing"])
def test_a_rank_reads_what_its_file_has_and_is_sent_the_rest(
    caravan: Caravan, mpi: str, model: Path, tmp_path: Path, its_file: str
) -> None:
    if subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode:
        pytest.skip("giving a rank its own files needs the right to mount")
    seen = model if its_file == "same" else Path(shutil.copytree(model, tmp_path / "copy"))
    weights = seen / "model.safetensors"
    if its_file == "changed":
        content = bytearray(weights.read_bytes())
        content[len(content) // 2] ^= 1
        weights.write_bytes(content)
    elif its_file == "missing":
        weights.unlink()
    job = [*greedy(model), "--shares", "0,1", "--cache-dir", tmp_path / "cache", "--json"]
    mounting = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    second = caravan.under(*mounting, seen, model).line(*job)
    done = ranks(caravan, mpi, 1).run(*job, ":", "-n", 1, *second)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["logits_hash"] == caravan.json(*greedy(model))["logits_hash"]
    part_sent = result["nodes"][1]["loaded_bytes"] / result["nodes"][1]["weight_bytes"]
    if its_file == "changed":
        assert 0 < part_sent < 0.25
    else:
        assert part_sent > 0.9 if its_file == "missing" else part_sent == 0


def test_F9_without_the_plugin_there_is_one_error_and_no_run(
    caravan: Caravan, mpi: str, model: Path, tmp_path: Path
) -> None:
    bare = Caravan([str(shutil.copy(caravan.command[-1], tmp_path))])
    done = ranks(bare, mpi, 2, *noting_statuses(tmp_path)).run(*greedy(model))
    assert statuses(tmp_path) == [1, 1] and done.stdout == ""
    assert done.stderr.count("MPI plug-in is missing") == 1


def test_the_other_mpi_is_refused_and_an_installed_plugin_is_found(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    need_plugin(caravan, "openmpi")
    for folder, file in (
        ("bin", Path(caravan.command[-1])),
        ("lib/caravan", need_plugin(caravan, "mpich")),
    ):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(file, tmp_path / folder)
    installed = Caravan([str(tmp_path / "bin" / Path(caravan.command[-1]).name)])
    wrong = ["env", "CARAVAN_MPI=mpich", "UCX_TLS=sm,self"]
    done = ranks(installed, "openmpi", 2, *noting_statuses(tmp_path), *wrong).run(*greedy(model))
    assert statuses(tmp_path) == [1, 1] and done.stdout == ""
    assert done.stderr.count("started 2 processes, but mpich links 1") == 1


@pytest.mark.parametrize(
    "mpi, arguments, status, words",
    [
        ("mpich", ["--version"], 0, "caravan 0."),
        ("openmpi", ["--no-such-flag"], 2, "caravan: "),
        ("mpich", ["-m", "x", "-p", "x", "--local", 2], 2, "--local and --workers do not apply"),
        ("mpich", ["-m", "/no/such/model", "-p", "x"], 1, "caravan: "),
    ],
    indirect=["mpi"],
)
def test_rank_0_alone_speaks_and_all_share_its_status(
    caravan: Caravan, mpi: str, tmp_path: Path, arguments: list[object], status: int, words: str
) -> None:
    done = ranks(caravan, mpi, 2, *noting_statuses(tmp_path)).run(*arguments)
    assert (done.stdout + done.stderr).count(words) == 1
    assert statuses(tmp_path) == [status, status]


def test_a_worker_ranks_error_is_shown_once_with_its_name(
    caravan: Caravan, mpi: str, model: Path
) -> None:
    second = [":", "-n", 1, *caravan.line(*greedy(model), "--isa", "abacus")]
    done = ranks(caravan, mpi, 1).run(*greedy(model), "--json", *second)
    error = json.loads(done.stdout)["error"]
    assert done.returncode != 0
    assert error["node"].startswith("rank 1 (") and "abacus" in error["message"]
    assert done.stderr.count(f"caravan: {error['node']}") == 1


def endless_answer(program: Caravan, model: Path) -> "subprocess.Popen[bytes]":
    """Returns once the answer has begun."""
    line = program.line("-m", model, "-p", "x", "-c", 65536, "-n", 60000, "--ignore-eos")
    line += ["--split", "tensor", "--peer-timeout", "2"]
    job = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert job.stdout and job.stdout.read(1), job.communicate()[1]
    return job


@pytest.fixture
def rank_ids(tmp_path: Path) -> Iterator[Path]:
    """A folder for each rank's process id. A rank that is left stopped goes on, to its end."""
    yield tmp_path
    for file in tmp_path.glob("pid*"):
        with suppress(ProcessLookupError):
            os.kill(int(file.read_text()), signal.SIGCONT)


@pytest.mark.parametrize("mpi, frozen", [("openmpi", 1), ("mpich", 0)], indirect=["mpi"])
def test_F17_a_frozen_rank_is_named_and_ends_the_job(
    caravan: Caravan, mpi: str, model: Path, rank_ids: Path, frozen: int
) -> None:
    note_id = f'echo $$ >{rank_ids}/pid$OMPI_COMM_WORLD_RANK$PMI_RANK; exec "$@"'
    job = endless_answer(ranks(caravan, mpi, 2, "sh", "-c", note_id, "rank"), model)
    os.kill(int((rank_ids / f"pid{frozen}").read_text()), signal.SIGSTOP)
    errors = job.communicate(timeout=120)[1].decode()
    assert len(re.findall(rf"caravan: rank {frozen} \(.*\) is lost", errors)) == 1, errors
    assert job.returncode == 4


@pytest.mark.slow
@pytest.mark.parametrize("split", ["tensor", "pipeline"])
def test_three_hosts_give_the_one_process_hash(
    caravan: Caravan, mpi: str, lab: Lab, tmp_path: Path, split: str
) -> None:
    # Large enough for messages of many chunks.
    model = write_model(tmp_path, tokenizer=True, intermediate_size=2048, num_hidden_layers=3)
    job = [*greedy(model), "-p", "a long prompt " * 6]
    result = caravan.under(*lab.up(3).mpirun(3, mpi)).json(*job, "--split", split)
    assert result["logits_hash"] == caravan.json(*job)["logits_hash"]
    assert [node["name"] for node in result["nodes"]] == [f"rank {i} (h{i})" for i in range(3)]
    assert lab.bytes(2).sent >= result["nodes"][2]["sent_bytes"] > 0


@pytest.mark.slow
def test_a_silently_cut_host_is_named(caravan: Caravan, mpi: str, model: Path, lab: Lab) -> None:
    job = endless_answer(caravan.under(*lab.up(2).mpirun(2, mpi)), model)
    lab.cut(1)
    assert job.stderr and any(b"rank 1 (h1) is lost" in line for line in job.stderr)
    lab.mend(1)  # The launcher itself waits for its agent there.
    job.communicate(timeout=120)
    assert job.returncode != 0


@pytest.fixture
def slurm(lab: Lab) -> Iterator[dict[str, str]]:
    """The environment of a Slurm cluster on h0 and h1."""
    lab.need("slurmctld", "slurmd", "srun")
    with tempfile.TemporaryDirectory() as folder:  # Sockets need short paths.
        settings = (
            "ClusterName=lab SlurmctldHost=h0 AuthType=auth/none CredType=cred/none "
            f"ProctrackType=proctrack/linuxproc StateSaveLocation={folder} "
            f"SlurmdSpoolDir={folder}/%n TmpFS={folder}/%n SlurmctldPidFile={folder}/pid "
            f"SlurmdPidFile={folder}/%n.pid NodeName=h[0-1]"
        ).split()
        settings.append("PartitionName=all Nodes=ALL Default=YES\n")
        Path(folder, "slurm.conf").write_text("\n".join(settings))
        env = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf", "UCX_TLS": "tcp,self"}
        lab.up(2)
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for host, daemon in ((0, "slurmctld"), (0, "slurmd"), (1, "slurmd")):
            lab.start(host, daemon, "-D", env=env, **quiet)
        deadline = time.monotonic() + 120
        while lab.run(0, "sinfo", "-h", "-t", "idle", "-o", "%D", env=env).stdout.strip() != "2":
            assert time.monotonic() < deadline, "Slurm did not start"
            time.sleep(0.2)
        yield env
        lab.down()


@pytest.mark.slow
def test_srun_on_two_hosts(
    caravan: Caravan, model: Path, lab: Lab, slurm: dict[str, str], tmp_path: Path
) -> None:
    for mpi in MPIS:
        need_plugin(caravan, mpi)
    expected = caravan.json(*greedy(model))["logits_hash"]
    srun = [*lab.on(0), "srun", "-N2"]
    for manager in ("pmix", "pmi2"):
        result = caravan.under(*srun, f"--mpi={manager}").json(
            *greedy(model), "--split", "tensor", env=slurm
        )
        assert result["logits_hash"] == expected
        assert [node["name"] for node in result["nodes"]] == ["rank 0 (h0)", "rank 1 (h1)"]
    refusal = caravan.under(*srun, "--mpi=none").error(1, *greedy(model), env=slurm)
    assert "--mpi=pmix" in refusal

    output = tmp_path / "output"
    sbatch = [*lab.on(0), "sbatch", "--wait", "-N2", "-o", output, "-e", tmp_path / "errors"]
    script = Caravan([str(ROOT / "deploy/slurm/caravan.sbatch")]).under(*sbatch)
    done = script.run(*greedy(model), "--json", env=slurm | {"CARAVAN": caravan.command[-1]})
    assert done.returncode == 0, (tmp_path / "errors").read_text()
    assert json.loads(output.read_text())["logits_hash"] == expected


@pytest.mark.parametrize(
    "flags, text",
    [
        ([], r"a\n\x41\\n\q\xZZ\x4"),
        (["-e"], "a\nA" + r"\n\q\xZZ\x4"),
        (["--escape", "--no-escape"], r"a\n\x41\\n\q\xZZ\x4"),
    ],
)
def test_escapes_are_expanded_on_request(
    caravan: Caravan, model: Path, flags: list[str], text: str
) -> None:
    assert (
        caravan.json("tokenize", "-m", model, "-p", r"a\n\x41\\n\q\xZZ\x4", *flags)["text"] == text
    )


def test_ranks_hold_a_chat(caravan: Caravan, mpi: str, model: Path) -> None:
    options = ("chat", "-m", model, "--temp", 0, "-n", 8, "--ignore-eos", *PATIENT)
    done = ranks(caravan, mpi, 3).run(*options, input="one\ntwo\n/reload\n")
    assert done.stdout.startswith(caravan.run(*options, input="one\ntwo\n").stdout)
    assert done.returncode == 1 and "launch it again" in done.stderr


@pytest.mark.slow
def test_each_rank_takes_a_gpu(caravan: Caravan, gpus: Gpus, mpi: str, model: Path) -> None:
    options = ("run", *greedy(model), "-c", 64, "--kv-cache-dtype", "f32", "--split", "tensor")
    result = ranks(gpus.add_renderers(2), mpi, 2).json(*options, "--device", "vulkan:0,1")
    assert [node["device"] for node in result["nodes"]] == ["vulkan:0", "vulkan:1"]
    assert result["tokens"] == caravan.json(*options)["tokens"]
