"""Usage: python -m timed_vllm.prepare SMALL_MODEL FOLDER

Writes FOLDER/model, a model with no weights, and FOLDER/plugins, through which vLLM finds the platform.
"""

import json
import subprocess
import sys
from pathlib import Path

from tokenizers import AddedToken, Tokenizer

# vLLM's reasoning and tool parsers look for these as single tokens, as Qwen's vocabulary has them.
TAGS = ("<think>", "</think>", "<tool_call>", "</tool_call>")
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content or '' }}"
    "{% for call in message.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
ENTRY_POINTS = """
[vllm.platform_plugins]
timed = timed_vllm:platform_class
[vllm.stat_logger_plugins]
timed = timed_vllm.request_log:RequestLog
"""


def write_model(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in TAGS])
    tokenizer.save(str(folder / "tokenizer.json"))

    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "bfloat16",
        "hidden_size": 576,
        "num_attention_heads": 9,
        "max_position_embeddings": 32768,
        "vocab_size": tokenizer.get_vocab_size(),
        "eos_token_id": json.loads((source / "config.json").read_bytes())["eos_token_id"],
    }
    (folder / "config.json").write_text(json.dumps(config))

    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": tokenizer.id_to_token(config["eos_token_id"]),
        "chat_template": TEMPLATE,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_entry_points(folder: Path) -> None:
    package = folder / "timed_vllm-1.dist-info"
    package.mkdir(parents=True, exist_ok=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: timed_vllm\nVersion: 1\n")
    (package / "entry_points.txt").write_text(ENTRY_POINTS)


def warm_up(model: Path) -> None:
    """vLLM inspects a model's class once and keeps the result, and Python compiles what it imports."""
    code = "import sys, vllm.entrypoints.cli.serve, vllm.config; vllm.config.ModelConfig(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, model], check=True)


if __name__ == "__main__":
    small_model, home = map(Path, sys.argv[1:])
    write_model(small_model, home / "model")
    write_entry_points(home / "plugins")
    warm_up(home / "model")
