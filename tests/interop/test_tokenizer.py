"""Our ids and decoded texts against those of PyPI's `tokenizers`."""

import functools
import json
import os
import random
import subprocess
import unicodedata
import urllib.request
from pathlib import Path

import pytest
from harness import BINARY
from servers import script

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchlua-dev" / "tokenizers"
# 1.0 is a rewrite, and servers run both.
VERSIONS = ("0.23.3", "1.0.0")
# In these cases the versions disagree on a few texts, so no result equals both. On those texts alone,
# ours must equal that of 1.0 instead.
DISPUTED = {
    # Before 1.0, punctuation that is isolated or removed is that of Unicode 8.
    *("bert", "bert-cased", "punctuation-Isolated", "punctuation-Removed"),
    # Before 1.0, the normal forms are those of Unicode 9.
    *("qwen", "forms", "nmt", "bert-accents"),
    # Before 1.0, an added token such as "ü" decodes as the byte that it would spell, so to U+FFFD.
    "deepseek-coder",
}
SAMPLES = ("llama", "falcon", "deepseek-coder")
HUB = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5": "google-t5/t5-small",
    "bert": "google-bert/bert-base-uncased",
    "bert-cased": "google-bert/bert-base-cased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}

TAIL = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + TAIL
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+{CONTRACTIONS}?|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    rf"{CONTRACTIONS}?|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*" + TAIL
)
DEEPSEEK3 = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*" + TAIL
)


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def bytes_after(*stages, **options):
    last = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": not stages}
    return {"type": "Sequence", "pretokenizers": [*stages, {**last, **options}]}


def normalizers(*names, **strip):
    steps = [{"type": name} for name in names] + [{"type": "Strip", **strip}] * bool(strip)
    return {"type": "Sequence", "normalizers": steps}


def metaspace(scheme, cut):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": cut}


def added(number, content, **flags):
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return {"id": 50257 + number, "content": content, **plain, **flags}


MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
BEHAVIORS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")

# The components of models whose own files are large or gated, on a vocabulary that is at hand.
STYLES = {
    "llama3": ("gpt2", {"pre_tokenizer": bytes_after(split(LLAMA3)), "model": {"ignore_merges": True}}),
    "qwen": (
        "smollm2",
        {"normalizer": {"type": "NFC"}, "pre_tokenizer": bytes_after(split(LLAMA3.replace("{1,3}", "")))},
    ),
    "gpt-oss": ("gpt2", {"pre_tokenizer": bytes_after(split(O200K, "Removed", invert=True))}),
    "deepseek-v3": (
        "gpt2",
        {"pre_tokenizer": bytes_after(split(r"\p{N}{1,3}"), split("[一-龥぀-ゟ゠-ヿ]+"), split(DEEPSEEK3))},
    ),
    "bloom": ("gpt2", {"pre_tokenizer": bytes_after(split(r" ?[^(\s|[.,!?…。，、।۔،])]+"))}),
    "dialect": ("gpt2", {"pre_tokenizer": bytes_after(split(r"\d{1,3}(?=(?:\d{3})*\b)|\p{Han}+|^\w+"))}),
    "prefix-space": ("gpt2", {"pre_tokenizer": bytes_after(add_prefix_space=True)}),
    "gemma": (
        "llama",
        {"normalizer": MARK_SPACES, "pre_tokenizer": split(" ", "MergedWithPrevious", kind="String")},
    ),
    "mistral": ("llama", {"normalizer": None, "pre_tokenizer": metaspace("first", False)}),
    "metaspace-first": ("llama", {"normalizer": None, "pre_tokenizer": metaspace("first", True)}),
    "no-byte-fallback": ("llama", {"model": {"byte_fallback": False}}),
    "forms": ("gpt2", {"normalizer": normalizers("NFKD", "StripAccents", "Lowercase", "NFC")}),
    "nmt": ("gpt2", {"normalizer": normalizers("Nmt", "NFKC", strip_left=True, strip_right=True)}),
    "whitespace": ("bert-cased", {"pre_tokenizer": {"type": "Whitespace"}}),
    "added-tokens": (
        "gpt2",
        {
            "normalizer": {"type": "Lowercase"},
            "added_tokens": [
                added(0, "<mask>", lstrip=True),
                added(1, "<|im_start|>", rstrip=True, special=True),
                added(2, "Hello World", normalized=True),
                added(3, "qu1", single_word=True),
                added(4, "<|im"),
            ],
        },
    ),
    **{
        f"{behavior}{'-inverted' * invert}": (
            "gpt2",
            {"pre_tokenizer": bytes_after(split("[e ]", behavior, invert))},
        )
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
}


def bert_normalizer(step):
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return {"normalizer": {"type": "BertNormalizer", **{name: name == step for name in steps}}}


# Components that class characters. A byte-level vocabulary shows each change to a text, and WordPiece
# shows each cut.
CLASSES = {
    "bert-controls": ("gpt2", bert_normalizer("clean_text")),
    "bert-accents": ("gpt2", bert_normalizer("strip_accents")),
    "marks": ("gpt2", {"normalizer": {"type": "StripAccents"}}),
    **{
        f"punctuation-{behavior}": (
            "bert-cased",
            {"normalizer": None, "pre_tokenizer": {"type": "Punctuation", "behavior": behavior}},
        )
        for behavior in BEHAVIORS
    },
}

FRAGMENTS = (
    *" \n\t\r'.,-_▁e1\x00\x0b\x1c\x85\xa0\u180e\u3000\ufeff\ufffdİſ",
    *("  ", "\r\n", " " * 70, "a" * 120, "'s", "'LL", "'re", "n't", "2024", "1234567", "the", " the", "qu1"),
    *("e\u0301", "각", "ΟΔΟΣ", "👩‍👩‍👧", "🇩🇪", "ｶﾞ", "Hello World", "你好，世界"),
    *("<s>", "</s>", "<unk>", "<mask>", "[MASK]", "<|endoftext|>", "<|im_start|>", "<extra_id_1>", "<0x41>"),
)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)


def sample_texts(folder):
    """Every text file in parts as it is, and every string inside the JSON ones."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "tokenizers" not in path.parts and path.suffix != ".bin":
            text = path.read_text()
            yield from (text[at : at + 20_000] for at in range(0, len(text), 20_000))
            documents = {".json": [text], ".jsonl": text.strip().split("\n")}.get(path.suffix, [])
            yield from dict.fromkeys(strings_in([json.loads(document) for document in documents]))


@functools.cache
def assigned_characters():
    """All but private use, with a fortieth of the huge uniform blocks."""
    characters = (chr(code) for code in range(0x110000))
    assigned = (c for c in characters if unicodedata.category(c) not in ("Cn", "Cs", "Co"))
    uniform = ("CJK UNIFIED", "HANGUL SYLLABLE")
    return [c for c in assigned if ord(c) % 40 == 0 or not unicodedata.name(c, "").startswith(uniform)]


def random_texts(count):
    """Characters of every script and plane, in runs of near neighbours, among awkward fragments."""
    rng, known = random.Random(1), assigned_characters()

    def run():
        centre = rng.randrange(rng.choice((128, 2000, len(known))))
        return "".join(known[(centre + rng.randrange(30)) % len(known)] for _ in range(rng.randrange(1, 6)))

    for _ in range(count):
        yield "".join(
            rng.choice(FRAGMENTS) if rng.random() < 0.6 else run() for _ in range(rng.randrange(16))
        )


def reference(version, *arguments):
    prefix = script("python-env", f"tokenizers-{version}", f"tokenizers=={version}")
    return subprocess.check_output([f"{prefix}/bin/python", HERE / "tokenizer_reference.py", *arguments])


def hub_file(model, name):
    path = CACHE / model / name
    if not path.exists():
        endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        with urllib.request.urlopen(f"{endpoint}/{HUB[model]}/resolve/main/{name}", timeout=120) as reply:
            content = reply.read()
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when it is whole, since tests that run side by side ask for the same file.
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(content)
        partial.rename(path)
    return path


@pytest.fixture
def tokenizer_file(shared):
    def find(model):
        if model in HUB:
            return hub_file(model, "tokenizer.json")
        return shared(f"data/tokenizers/{model}/tokenizer.json")

    return find


@pytest.fixture
def assert_same(tmp_path):
    def compare(version, path, texts, ours=None, disputed=False):
        texts, lines = list(texts), tmp_path / "texts.jsonl"
        lines.write_text("".join(json.dumps(text) + "\n" for text in texts))
        host = Path(BINARY).parent / "tests/lua-host"
        got = subprocess.check_output([host, HERE / "tokenizer_driver.lua", ours or path, lines]).splitlines()
        wanted = reference(version, path, lines).splitlines()
        assert len(got) == len(wanted) == len(texts) + 1
        assert got[0] == wanted[0], "special tokens around a text"
        rows = zip(texts, map(json.loads, got[1:]), map(json.loads, wanted[1:]), strict=True)
        wrong = sorted((row for row in rows if row[1] != row[2]), key=lambda row: len(row[0]))
        if wrong and disputed and version != VERSIONS[1]:
            lines.write_text("".join(json.dumps(row[0]) + "\n" for row in wrong))
            newer = map(json.loads, reference(VERSIONS[1], path, lines).splitlines()[1:])
            wrong = [row for row, theirs in zip(wrong, newer, strict=True) if row[1] != theirs]
        assert not wrong, f"{len(wrong)} differ; the shortest, ours, theirs:\n" + "\n".join(
            map(ascii, wrong[:3])
        )

    return compare


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("model", [*SAMPLES, *HUB])
def test_sample_text(model, version, tokenizer_file, assert_same, shared):
    assert_same(
        version, tokenizer_file(model), sample_texts(shared("data")), disputed=model == "deepseek-coder"
    )


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("model", [*SAMPLES, *HUB])
def test_random_unicode(model, version, tokenizer_file, assert_same):
    assert_same(version, tokenizer_file(model), random_texts(20_000), disputed=model in DISPUTED)


@pytest.mark.parametrize("style", STYLES)
def test_components(style, tokenizer_file, assert_same, tmp_path):
    model, changes = STYLES[style]
    config = json.loads(tokenizer_file(model).read_text())
    config |= {**changes, "model": config["model"] | changes.get("model", {})}
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(config))
    assert_same(
        VERSIONS[0], path, [*random_texts(5000), Path(__file__).read_text()], disputed=style in DISPUTED
    )


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", CLASSES)
def test_each_character(name, version, tokenizer_file, assert_same, tmp_path):
    model, changes = CLASSES[name]
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(json.loads(tokenizer_file(model).read_text()) | changes))
    assert_same(version, path, (f"a{c}a" for c in assigned_characters()), disputed=name in DISPUTED)


@pytest.mark.parametrize("model", ["llama", "falcon", "smollm2", "t5", "bert"])
def test_format_2(model, tokenizer_file, assert_same, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_bytes(reference(VERSIONS[1], tokenizer_file(model)))
    assert json.loads(path.read_text())["version"] == "2.0"
    assert_same(VERSIONS[1], path, random_texts(5000))


@pytest.mark.parametrize("model", ["gpt2", "roberta"])
def test_vocab_with_merges(model, tokenizer_file, assert_same, tmp_path):
    for name in ("vocab.json", "merges.txt"):
        (tmp_path / name).write_bytes(hub_file(model, name).read_bytes())
    if model == "roberta":
        (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "RobertaTokenizer"}')
    assert_same(VERSIONS[0], tokenizer_file(model), random_texts(5000), ours=tmp_path)
