"""The command lines of distributed-llama, llama.cpp, MLC-LLM and Aphrodite."""

import json
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pack_dllama
import pack_mlc
import pytest
from caravan_program import Caravan
from packed_models import PACKED_MODELS
from served import CHAT, COMPLETIONS, ENDLESS, Served, user
from tiny_models import CHAT_TEMPLATE, SPECIAL_TOKENS, make_weights, write_model, write_tokenizer
from workers import Workers

PROMPT = "Hello world"
TOP_P_ALONE = "--top-k 0 --min-p 0 --top-p 0.9 --temperature-last false".split()
TOKEN_LINE = re.compile(
    r"^🔶 Pred +\d+ ms Sync +\d+ ms \| Sent +(\d+) kB Recv +(\d+) kB \| (.*)$", re.MULTILINE
)


def notes(done: "subprocess.CompletedProcess[str]") -> list[str]:
    assert done.returncode == 0, done.stderr
    return re.findall(r"^note: (.*)$", done.stderr, re.MULTILINE)


@pytest.fixture(scope="module")
def dllama_files(tmp_path_factory: pytest.TempPathFactory) -> list[object]:
    """A token's id is its byte plus 3."""
    folder = tmp_path_factory.mktemp("dllama")
    PACKED_MODELS["dllama-may-2024"].write(folder)
    spellings = [text.encode() for text in SPECIAL_TOKENS] + [bytes([b]) for b in range(256)]
    tokens = pack_dllama.Tokens(spellings, 0, [2], template=CHAT_TEMPLATE)
    pack_dllama.write_tokenizer(folder / "T.t", tokens)
    return ["--model", folder / "dllama_model_tiny.m", "--tokenizer", folder / "T.t"]


@pytest.fixture(scope="module")
def gguf(caravan: Caravan, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("gguf")
    model = write_model(folder / "model", tokenizer=True, num_attention_heads=4, head_dim=32)
    caravan.json("quantize", "-m", model, "--quantize", "q4_k_m", "-o", folder / "M.gguf")
    return folder / "M.gguf"


def test_inference_on_two_workers_gives_each_token_with_its_cost(
    caravan: Caravan, dllama_files: list[object], workers: Workers
) -> None:
    addresses = [workers.start("--nthreads", 4).address for _ in range(2)]
    line = ["inference", *dllama_files, "--weights-float-type", "q40", "--buffer-float-type", "q80"]
    line += ["--nthreads", 4, "--steps", 64, "--prompt", PROMPT, "--workers", *addresses]
    line += ["--key-file", workers.key_file, "--seed", 7]
    own = ["run", *dllama_files, "-p", PROMPT, "-n", 52, "--ignore-eos", "--seed", 7]
    expected = caravan.json(*own, *TOP_P_ALONE)
    assert len(expected["prompt_tokens"]) + len(expected["tokens"]) == 64

    done = caravan.run(*line)
    assert done.returncode == 0, done.stderr
    assert done.stdout == expected["text"].replace("\r\n", "\n").replace("\r", "\n") + "\n"
    assert len(TOKEN_LINE.findall(done.stderr)) == 52
    assert re.search(r"^🔷️ Eval .* \(12 tokens\)$", done.stderr, re.MULTILINE)
    assert re.search(
        r"Prediction\n +nTokens: 51\n +tokens/s: [\d.]+ \([\d.]+ ms/tok\)", done.stderr
    )

    split = caravan.run(*line, "--split", "tensor", "--json")
    result = json.loads(split.stdout)
    assert result["logits_hash"] == expected["logits_hash"]
    assert [node["threads"] for node in result["nodes"]] == [4, 4, 4]
    costs = TOKEN_LINE.findall(split.stderr)[1:]
    assert all(int(sent) > 0 and int(received) > 0 for sent, received, _ in costs)
    assert sum(int(sent) - 1 for sent, _, _ in costs) < result["nodes"][0]["sent_bytes"] / 1024


def test_dllama_by_name_prints_as_it_did(
    caravan: Caravan, dllama_files: list[object], tmp_path: Path
) -> None:
    dllama = caravan.linked_as(tmp_path / "dllama")
    letters = ",".join(str(ord(letter) + 3) for letter in "abcdefgh")
    line = [*dllama_files, "--prompt", r"a\n", "--steps", 20, "--temperature", 0]
    line += ["--allowed-token-ids", letters]
    text = dllama.run("generate", *line).stdout
    assert re.fullmatch(r"a\\n[a-h]{16}\n", text)
    costs = TOKEN_LINE.findall(dllama.run("inference", *line).stdout)
    assert costs == [("0", "0", letter) for letter in text[3:-1]]
    assert "--steps" in dllama.error(1, "inference", *line, "--steps", 3)


def test_dllamas_perplexity_scores_each_token_of_the_prompt(
    caravan: Caravan, dllama_files: list[object], tmp_path: Path
) -> None:
    ids = [0, *(byte + 3 for byte in b"Hello")]
    surprises = []
    for end in range(1, len(ids)):
        start = ",".join(map(str, ids[:end]))
        dump = ["--prompt-tokens", start, "-n", 1, "--ignore-eos", "--dump-logits", tmp_path / "l"]
        caravan.json("run", *dllama_files, *dump)
        row = np.load(tmp_path / "l")[0].astype(np.float64)
        surprises.append(np.log(np.exp(row).sum()) - row[ids[end]])
    result = caravan.json("perplexity", *dllama_files, "--prompt", "Hello", "--nthreads", 1)
    assert result["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=1e-4)


def test_dllama_api_serves_with_a_template_by_name(
    caravan: Caravan, dllama_files: list[object], tmp_path: Path
) -> None:
    program = caravan.linked_as(tmp_path / "dllama-api")
    line = [*dllama_files, "--nthreads", 1, "--max-seq-len", 200, "--chat-template", "llama2"]
    line += ["--host", "127.0.0.1", "--port", 0, "--net-turbo", 0]
    with Served(program, tmp_path / "log", *line, opening=()) as server:
        assert server.get("/v1/models")["data"][0]["max_model_len"] == 200
        ids = server.post("/tokenize", messages=user("Hi"))["tokens"]
        assert bytes(one - 3 for one in ids) == b"<s>[INST] Hi [/INST]"


def test_llama_cli_by_name_escapes_echoes_and_times(
    caravan: Caravan, gguf: Path, tmp_path: Path
) -> None:
    llama_cli = caravan.linked_as(tmp_path / "llama-cli")
    line = ["-m", gguf, "-n", 10, "--temp", 0, "--ignore-eos"]
    answer = caravan.run(*line, "-p", "one\ntwo").stdout
    done = llama_cli.run(*line, "-p", r"one\ntwo")
    assert done.stdout == "one\ntwo" + answer
    rate = r"ms / +9 runs +\( *[\d.]+ ms per token, +[\d.]+ tokens per second\)"
    assert re.search(rf"^llama_perf_context_print: +eval time = +[\d.]+ {rate}$", done.stderr, re.M)
    for saved in (b"one\ntwo\n", b"\xef\xbb\xbfone\ntwo\r\n", "one\ntwo".encode("utf-16")):
        (tmp_path / "prompt").write_bytes(saved)
        assert llama_cli.run(*line, "-f", tmp_path / "prompt").stdout == done.stdout


@pytest.mark.parametrize(
    "theirs, ours",
    [
        ("-ctk q8_0 -ctv q8_0", "--kv-cache-dtype q8"),
        ("--repeat_penalty 9 --n_predict 4", "--repeat-penalty 9 -n 4"),
        ("-st -sys Be", "--chat --system Be"),
        ("-st --chat-template chatml", "--chat"),
        ("-md {model} --draft 16", "--speculate {model} --draft-max 15"),
        ("--rope-freq-base 0 --cfg-scale 1 -ngl 0", ""),
    ],
)
def test_llama_cpps_flags_give_what_caravans_do(
    caravan: Caravan, gguf: Path, theirs: str, ours: str
) -> None:
    def outcome(flags: str) -> list[Any]:
        line = ["-m", gguf, "-p", PROMPT, "-n", 8, "--seed", 3]
        result = caravan.json(*line, *flags.format(model=gguf).split())
        return [result[key] for key in ("prompt_tokens", "tokens", "logits_hash")]

    assert outcome(theirs) == outcome(ours)


def test_each_flag_without_meaning_gets_one_note(caravan: Caravan, gguf: Path) -> None:
    line = ["-m", gguf, "-p", PROMPT, "-n", 4, "--seed", 3]
    flags = "-ub 512 -tb 2 -fa on --mlock --no-mmap -lm none --color --jinja -mg 0 -ts 3,1".split()
    done = caravan.run(*line, *flags)
    assert done.stdout == caravan.run(*line).stdout
    assert [note.split()[0] for note in notes(done)] == [one for one in flags if one[0] == "-"]


def test_rpc_servers_are_workers_that_hold_it_all(
    caravan: Caravan, gguf: Path, workers: Workers
) -> None:
    first, second = workers.start("-m", 300, "-c"), workers.start("-H", "127.0.0.1")
    line = ["-m", gguf, "-p", PROMPT, "-n", 4, "--temp", 0]
    rpc = ["--rpc", f"{first.address},{second.address}", "-ts", "1,1", "-sm", "layer"]
    result = caravan.json(*line, *rpc, "-ngl", 99, "--key-file", workers.key_file)
    assert result["logits_hash"] == caravan.json(*line)["logits_hash"]
    assert result["split"] == "pipeline"
    assert [node["weight_bytes"] > 0 for node in result["nodes"]] == [False, True, True]
    assert result["nodes"][1]["budget_bytes"] == 300 << 20


def test_llama_servers_flags_start_a_server(caravan: Caravan, gguf: Path, tmp_path: Path) -> None:
    line = ["-m", gguf, "--port", 0, "-np", 2, "-a", "tiny", "-cb", "-c", 128]
    with Served(caravan, tmp_path / "log", *line, opening=()) as server:
        assert server.post(CHAT, messages=user("Hi"), max_tokens=2)["model"] == "tiny"


def first_reply(caravan: Caravan, *line: object, **options: Any) -> list[Any]:
    reply = caravan.json(*line, "-n", 12, "--seed", 1, input="Hi\n", **options)["replies"][0]
    return [reply["prompt_tokens"], reply["tokens"]]


@pytest.mark.parametrize("place", ["prebuilt/mlc-chat-{}", "prebuilt/{}", "{}/params"])
def test_mlcs_local_id_is_found_in_dist_and_sampled_as_its_folder_says(
    caravan: Caravan, tmp_path: Path, place: str
) -> None:
    name = "RedPajama-INCITE-Chat-3B-v1"
    folder = tmp_path / "dist" / place.format(f"{name}-q4f16_0")
    folder.mkdir(parents=True)
    config = PACKED_MODELS["mlc-2023-B"].config
    pack_mlc.write_nameless(folder, config, make_weights(config), "q4f16_0", "B")
    write_tokenizer(folder)
    settings = json.loads((folder / "mlc-chat-config.json").read_text())
    settings |= {"temperature": 3, "top_p": 0.5}
    (folder / "mlc-chat-config.json").write_text(json.dumps(settings), encoding="utf-8-sig")

    own = ["-m", folder, "-p", "<human>: Hi\n<bot>:", "-n", 12, "--seed", 1, *TOP_P_ALONE]
    run = caravan.json(*own, "--temp", 3, "--top-p", 0.5)
    expected = [run["prompt_tokens"], run["tokens"]]
    assert first_reply(caravan, "chat", "--local-id", f"{name}-q4f16_0", cwd=tmp_path) == expected
    named = caravan.linked_as(tmp_path / "mlc_chat_cli")
    line = ["--artifact-path", tmp_path / "dist", "--model", name, "--device_id", 0]
    assert first_reply(named, *line) == expected
    missing = caravan.error(1, "chat", "--local-id", "other", cwd=tmp_path)
    assert "dist/prebuilt/mlc-chat-other" in missing and "--artifact-path" in missing


def test_dllamas_chat_has_its_samplers(caravan: Caravan, dllama_files: list[object]) -> None:
    line = ["chat", *dllama_files, "--temperature", 2]
    theirs = first_reply(caravan, *line, "--nthreads", 1, "--buffer-float-type", "q80")
    assert theirs == first_reply(caravan, *line, *TOP_P_ALONE) != first_reply(caravan, *line)


def test_llama_cli_without_a_prompt_chats(caravan: Caravan, gguf: Path, tmp_path: Path) -> None:
    llama_cli = caravan.linked_as(tmp_path / "llama-cli")
    theirs = first_reply(llama_cli, "-m", gguf, "-sys", r"Be\tbrief", "--color")
    assert theirs == first_reply(caravan, "chat", "-m", gguf, "--system", "Be\tbrief")


@pytest.mark.parametrize("adds_bos", [False, True])
def test_llama_cpps_interactive_mode_types_into_the_text(
    caravan: Caravan, gguf: Path, dllama_files: list[object], adds_bos: bool
) -> None:
    line = [
        *(dllama_files if adds_bos else ["-m", gguf]),
        "-n",
        4,
        "--temp",
        0,
        "--allowed-token-ids",
        ord("b") + 3,
    ]
    dialogue = ["-i", "-p", "It's {{ Bob }}.\nUser:", "-r", "User:", "--in-prefix", " "]
    result = caravan.json(*line, *dialogue, "--in-suffix", "Bob:", input="Hi\nWhy?\n")
    text = "It's {{ Bob }}.\nUser: Hi\nBob:bbbbUser: Why?\nBob:"
    assert result["replies"][1]["prompt_tokens"] == caravan.json(*line, "-p", text)["prompt_tokens"]


def swap_file_size(server: Served) -> int:
    for file in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # A connection may close meanwhile.
            if "/swap-" in os.readlink(file):
                return file.stat().st_size
    return 0


def test_aphrodites_line_is_four_nodes_that_cache_prefixes(
    caravan: Caravan, gguf: Path, tmp_path: Path
) -> None:
    line = f"""--model {gguf} --dtype float16 --worker-use-ray --tensor-parallel-size 4
        --disable-custom-all-reduce --kv-cache-dtype fp8 --context-shift --swap-space 8
        --gpu-memory-utilization 0.98 --device cpu""".split()
    prompt = "The quick brown fox. " * 22
    alone = ["-m", gguf, "-p", prompt, "-n", 8, "--temp", 0, "--kv-cache-dtype", "fp8"]
    with Served(caravan, tmp_path / "log", *line, opening=("serve", "--port", 0)) as server:
        cluster = server.get("/cluster")
        assert (cluster["split"], len(cluster["nodes"])) == ("tensor", 4)
        assert 0 < swap_file_size(server) < 10 << 20
        first, again = (
            server.post(COMPLETIONS, prompt=prompt, max_tokens=8, temperature=0) for _ in range(2)
        )
        assert first["choices"][0]["text"] == caravan.json(*alone)["text"]
        assert again["choices"] == first["choices"]
        assert again["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
        # llama.cpp's --context-shift would go on past the context.
        endless = {key: value for key, value in ENDLESS.items() if key != "context_shift"}
        usage = server.post(COMPLETIONS, **endless | {"prompt": prompt, "max_tokens": -1})["usage"]
        assert usage["total_tokens"] == 512
        for flag in ("--dtype", "--worker-use-ray", "--disable-custom"):
            assert server.log().count(f"note: {flag}") == 1


def test_aphrodite_by_name_samples_with_its_defaults(
    caravan: Caravan, gguf: Path, tmp_path: Path
) -> None:
    program = caravan.linked_as(tmp_path / "aphrodite")
    line = [gguf, "--host", "127.0.0.1", "--port", 0, "--served-model-name", "one", "two"]
    uncut = ["--temp", 1, "--top-k", 0, "--top-p", 1, "--min-p", 0]
    expected = caravan.json("-m", gguf, "-p", PROMPT, "-n", 16, "--seed", 5, *uncut)["text"]
    with Served(program, tmp_path / "log", *line, opening=("run",)) as server:
        assert [model["id"] for model in server.get("/v1/models")["data"]] == ["one", "two"]
        assert server.post(COMPLETIONS, prompt=PROMPT, seed=5)["choices"][0]["text"] == expected


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("-m M -p hi --lora A.gguf", "--lora A.gguf is not supported"),
        ("-m M -p hi --rope-freq-base 1e6", "--rope-freq-base 1e6 is not supported"),
        ("serve M --quantization fp8", "--quantization fp8 is not supported"),
        ("inference --model M --prompt hi --steps many", '--steps got "many"'),
        ("inference --model M --prompt hi --nthreads 4 --stepz 9", "--stepz"),
    ],
)
def test_what_cannot_be_honoured_is_a_usage_error(caravan: Caravan, line: str, phrase: str) -> None:
    assert phrase in caravan.error(2, *shlex.split(line))
