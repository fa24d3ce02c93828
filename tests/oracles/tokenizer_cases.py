"""Writes tests/expected/tokenizers/: small tokenizers, and what their own libraries make of texts.

Run from the repository's root, with the tokenizers and sentencepiece packages and ../shared/data.
"""

import base64
import io
import json
import random
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

OUTPUT = Path("tests/expected/tokenizers")
CORPUS = Path("../shared/data/text/alice29.txt")

FRAGMENTS = (
    ["the", " the", "Alice", " said", "HTTPServer", "a", "B", "ing", "'s", "'LL", "7", "1234567"]
    + list(".,!?-_/()[]$+^|`")
    + [" "] * 8
    + ["  ", "\n", "\n\n", "\r\n", "\t", "\x85", "\xa0", "\u180e", "\u200d", "\u3000", "\x01"]
    + ["é", "e\u0301", "o\u0307\u0323", "İ", "ß", "ﬁ", "½", "٣", "я", "漢字", "。", "한", "🙂"]
    + ["\u1112\u1161", "▁", "Ġ", "<s>", "</s>", "<s", "<left>", "<right>", "word", "ＮＯＲＭ"]
)


def random_texts(count: int, seed: int) -> list[str]:
    generator = random.Random(seed)
    return [""] + [
        "".join(generator.choices(FRAGMENTS, k=generator.randint(2, 14))) for _ in range(count)
    ]


def corpus() -> list[str]:
    return CORPUS.read_text().splitlines()[:600] + random_texts(300, seed=0)


def part(kind: str, **fields: Any) -> Json:
    return {"type": kind, **fields}


def split(pattern: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern={"Regex": pattern}, behavior=behavior, invert=invert)


def byte_level(add_prefix_space: bool = False, use_regex: bool = True) -> Json:
    return part(
        "ByteLevel", add_prefix_space=add_prefix_space, use_regex=use_regex, trim_offsets=True
    )


def before_bytes(*steps: Json) -> Json:
    return {"pre_tokenizer": part("Sequence", pretokenizers=[*steps, byte_level(use_regex=False)])}


def normalized_by(*steps: Json) -> Json:
    return {"normalizer": part("Sequence", normalizers=list(steps))}


def replace(text: str, content: str) -> Json:
    return part("Replace", pattern={"String": text}, content=content)


def metaspace(scheme: str, splits: bool) -> Json:
    step = part("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)
    return {"normalizer": None, "pre_tokenizer": step}


def template(opening: list[int], closing: list[int]) -> Json:
    single = [
        {"SpecialToken": {"id": "opening", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "closing", "type_id": 0}},
    ]
    tokens = {
        name: {"id": name, "ids": ids, "tokens": [name] * len(ids)}
        for name, ids in [("opening", opening), ("closing", closing)]
    }
    return part("TemplateProcessing", single=single, pair=single, special_tokens=tokens)


def added(number: int, content: str, *flags: str) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": number, "content": content, **{name: name in flags for name in names}}


def train_bpe(pre_tokenizer: Any, lines: list[str], **options: Any) -> Json:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    options.update(special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    tokenizer.train_from_iterator(lines, trainers.BpeTrainer(**options))
    trained: Json = json.loads(tokenizer.to_str())
    return trained


def byte_level_base() -> Json:
    # Trained without a pattern, so that tokens span the places where the variants cut.
    uncut = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    lines = corpus()[500:] + random_texts(3000, seed=2)
    lines = [line.replace("<", "").replace("word", "") for line in lines]
    base = train_bpe(uncut, lines, vocab_size=700, initial_alphabet=alphabet)
    return base | {"pre_tokenizer": byte_level(), "decoder": byte_level()}


def sentencepiece_style_base() -> Json:
    lines = [line.replace("<", "") for line in corpus()]
    base = train_bpe(
        pre_tokenizers.Metaspace(split=False), lines, vocab_size=260, limit_alphabet=70
    )
    model = base["model"]
    for byte in range(256):
        model["vocab"][f"<0x{byte:02X}>"] = len(model["vocab"])
    model.update(byte_fallback=True, fuse_unk=True, unk_token="<unk>")
    model["merges"] = [" ".join(pair) for pair in model["merges"]]
    decoders = [replace("▁", " "), part("ByteFallback"), part("Fuse")]
    decoders.append(part("Strip", content=" ", start=1, stop=0))
    return (
        base
        | normalized_by(part("Prepend", prepend="▁"), replace(" ", "▁"))
        | {"pre_tokenizer": None, "decoder": part("Sequence", decoders=decoders)}
    )


def flagged_tokens(base: Json) -> Json:
    first = len(base["model"]["vocab"])
    tokens = [
        added(1, "<s>", "special"),
        added(2, "</s>", "special", "normalized"),
        added(first, "<left>", "special", "lstrip"),
        added(first + 1, "<right>", "rstrip"),
        added(first + 2, "word", "single_word"),
        added(first + 3, "NORM", "normalized"),
        added(first + 4, "<s"),
    ]
    return {"added_tokens": tokens}


def byte_level_variants(base: Json, rules: bytes) -> dict[str, Json]:
    behaviors = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
    charsmap = base64.b64encode(rules).decode()
    variants: dict[str, Json] = {
        "gpt2": {},
        "prefix_space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
        "ignore_merges": {"model": {"ignore_merges": True, "merges": base["model"]["merges"][:50]}},
        "digits": before_bytes(part("Digits", individual_digits=True)),
        "numbers": before_bytes(part("Digits", individual_digits=False)),
        "punctuation": before_bytes(part("Punctuation", behavior="Contiguous")),
        "whitespace": before_bytes(part("Whitespace")),
        "whitespace_split": before_bytes(part("WhitespaceSplit")),
        "delimiter": before_bytes(part("CharDelimiterSplit", delimiter=".")),
        "empty_matches": before_bytes(split(r"(?=(\d{3})+(?!\d))|a*")),
        "nested_class": before_bytes(split(r" ?[^(\s|[.,!?。])]+", "Removed", True)),
        "intersection": before_bytes(split(r"[\p{L}&&[^\p{Han}a-e]]+|\p{Han}+", "Removed")),
        "shorthands": before_bytes(split(r"\h{2}|[^\S\n]$|\u00e9|^\W", "Removed")),
        "lowercase": normalized_by(part("NFD"), part("StripAccents"), part("Lowercase")),
        "strip": normalized_by(part("Strip", strip_left=True, strip_right=True)),
        "replace": normalized_by(part("Replace", pattern={"Regex": r"\s+"}, content="_")),
        "precompiled": normalized_by(part("Precompiled", precompiled_charsmap=charsmap)),
        "added_flags": flagged_tokens(base) | {"normalizer": part("NFKC")},
        "template": {
            "post_processor": part("Sequence", processors=[byte_level(), template([0, 1], [2])])
        },
        "roberta": {"post_processor": part("RobertaProcessing", cls=["<unk>", 0], sep=["</s>", 2])},
    }
    for form in ["NFC", "NFD", "NFKC", "NFKD"]:
        variants[form] = {"normalizer": part(form)}
    for behavior in behaviors:
        variants[behavior] = before_bytes(split(r"[\s\p{P}]", behavior))
        variants[behavior + "_inverted"] = before_bytes(split(r"[\s\p{P}]", behavior, True))
    return variants


def sentencepiece_style_variants(base: Json) -> dict[str, Json]:
    return {
        "llama2": {},
        "gemma": normalized_by(replace(" ", "▁")),
        "metaspace_first": metaspace("first", False),
        "metaspace_always": metaspace("always", True),
        "metaspace_never": metaspace("never", True),
        "fused_unknown": {"model": {"byte_fallback": False}},
        "unknown": {"model": {"byte_fallback": False, "fuse_unk": False}},
        "dropped_unknown": {"model": {"byte_fallback": False, "unk_token": None}},
        "no_decoder": {"decoder": None, "model": {"byte_fallback": False}},
        "added_flags": flagged_tokens(base),
    }


def patched(base: Json, patch: Json) -> Json:
    """A patch replaces whole members, except that it updates the model."""
    return base | patch | {"model": base["model"] | patch.get("model", {})}


def json_cases(base: Json, variants: dict[str, Json], texts: list[str]) -> Json:
    cases = {}
    for name, patch in variants.items():
        tokenizer = Tokenizer.from_str(json.dumps(patched(base, patch)))
        ids = [tokenizer.encode(text).ids for text in texts]
        decoded = [tokenizer.decode(each, skip_special_tokens=False) for each in ids]
        cases[name] = {"patch": patch, "ids": ids, "decoded": decoded}
    return {"base": base, "texts": texts, "variants": cases}


def train_sentencepiece(**options: Any) -> bytes:
    model = io.BytesIO()
    options.update(model_type="bpe", character_coverage=0.98, minloglevel=2, num_threads=1)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus()), model_writer=model, **options
    )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")  # A temporary path.
    serialized: bytes = proto.SerializeToString()
    return serialized


def sentencepiece_models() -> dict[str, bytes]:
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("FB01\t66 69\n65 301\tE9\nA0\t20\n9\t20\n1\t\n")
        rules.flush()
        normalizing = train_sentencepiece(vocab_size=200, normalization_rule_tsv=rules.name)
    like_gemma = train_sentencepiece(
        vocab_size=450,
        normalization_rule_name="identity",
        byte_fallback=True,
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        user_defined_symbols=["▁▁", "<left>", "\n\n"],
    )
    return {"normalizing": normalizing, "like_gemma": like_gemma}


def write_json(name: str, content: Json) -> None:
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    (OUTPUT / name).write_text(text + "\n")


def main() -> None:
    OUTPUT.mkdir(exist_ok=True)
    texts = random_texts(12, seed=1)
    texts += ["a</s> b <s>  <left> <right> \n word, words ＮＯＲＭ <s", " e\u0301 1234567ﬁ\u180e \n"]
    trained = sentencepiece_models()
    cases: Json = {"texts": [text.replace("s>", "") for text in texts], "ids": {}}
    for name, model in trained.items():
        (OUTPUT / f"{name}.model").write_bytes(model)
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        cases["ids"][name] = processor.encode(cases["texts"])
    write_json("sentencepiece.json", cases)

    proto = sentencepiece_model_pb2.ModelProto.FromString(trained["normalizing"])
    base = byte_level_base()
    variants = byte_level_variants(base, proto.normalizer_spec.precompiled_charsmap)
    write_json("byte_level.json", json_cases(base, variants, texts))
    base = sentencepiece_style_base()
    write_json("metaspace.json", json_cases(base, sentencepiece_style_variants(base), texts))


if __name__ == "__main__":
    main()
