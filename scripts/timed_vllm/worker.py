"""Takes the place of the forward pass: a step lasts a known time, and gives scripted tokens."""

import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from vllm.v1.core.sched.output import NewRequestData, SchedulerOutput
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheLayerConfig
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

from timed_vllm.script import Script, Speaker

STEP_S = float(os.environ.get("TIMED_STEP_MS", "15")) / 1e3
STREAM_S = float(os.environ.get("TIMED_STREAM_US", "100")) / 1e6
PROMPT_TOKEN_S = float(os.environ.get("TIMED_PROMPT_TOKEN_US", "60")) / 1e6
KV_TOKENS = int(os.environ.get("TIMED_KV_TOKENS", "100000"))
STEP_LOG = os.environ.get("TIMED_STEP_LOG")
HEAD_SIZE = 64
KV_BYTES_PER_TOKEN = 2 * HEAD_SIZE * torch.float16.itemsize


@dataclass
class Sequence:
    script: Script
    tokens: Iterator[int]
    embedding: torch.Tensor | None
    # In tokens: what the sequence holds, where its prefill ends, and what the KV cache has of it.
    length: int = 0
    prefill_end: int = 0
    computed: int = 0

    def advance(self, scheduled: int) -> float:
        """Computes more of the sequence, and returns what that adds to the step, in seconds."""
        prefilled = max(0, min(scheduled, self.prefill_end - self.computed))
        self.computed += scheduled
        extra_s = self.script.prefill_ms / 1e3 if prefilled and self.caught_up else 0
        return STREAM_S + PROMPT_TOKEN_S * prefilled + extra_s

    @property
    def caught_up(self) -> bool:
        return self.computed >= self.length

    def sample(self) -> list[int]:
        if not self.caught_up or self.embedding is not None:
            return []
        self.length += self.script.per_step
        return list(itertools.islice(self.tokens, self.script.per_step))


class TimedWorker(WorkerBase):
    def init_device(self) -> None:
        self.sequences: dict[str, Sequence] = {}
        self.step_log = open(STEP_LOG, "a", buffering=1) if STEP_LOG else None  # noqa: SIM115

    def load_model(self, *, load_dummy_weights: bool = False) -> None:
        tokenizer = Tokenizer.from_file(os.path.join(self.model_config.tokenizer, "tokenizer.json"))
        self.speaker = Speaker(tokenizer, self.model_config.hf_config.eos_token_id)

    def execute_model(self, step: SchedulerOutput) -> ModelRunnerOutput:
        started = time.monotonic()
        for name in step.finished_req_ids:
            self.sequences.pop(name, None)
        for request in step.scheduled_new_reqs:
            self.admit(request)

        batch = [self.sequences[name] for name in step.num_scheduled_tokens]
        decodes_only = all(sequence.computed >= sequence.prefill_end for sequence in batch)
        cost_s = sum(map(Sequence.advance, batch, step.num_scheduled_tokens.values()))
        output = ModelRunnerOutput(
            req_ids=list(step.num_scheduled_tokens),
            pooler_output=[sequence.embedding if sequence.caught_up else None for sequence in batch],
            sampled_token_ids=[sequence.sample() for sequence in batch],
        )
        if self.step_log:
            print(f"{started:.6f} {len(batch)} {decodes_only:d}", file=self.step_log)
        if batch:
            time.sleep(max(0, started + STEP_S + cost_s - time.monotonic()))
        return output

    def admit(self, request: NewRequestData) -> None:
        """A preempted request comes here again, and goes on with its script where it stopped."""
        if request.req_id not in self.sequences:
            embedding = self.embed(request.prompt_token_ids) if request.pooling_params else None
            script, tokens = self.speaker.answer(request.prompt_token_ids)
            self.sequences[request.req_id] = Sequence(script, tokens, embedding)
        sequence = self.sequences[request.req_id]
        sequence.length = sequence.prefill_end = len(request.prefill_token_ids)
        sequence.computed = request.num_computed_tokens

    def embed(self, prompt_ids: list[int]) -> torch.Tensor:
        """A bag of tokens, so that texts which share words score higher."""
        size = self.model_config.get_hidden_size()
        counts = torch.bincount(torch.tensor(prompt_ids) % size, minlength=size).float()
        return counts / counts.norm()

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("embed",) if self.model_config.runner_type == "pooling" else ("generate",)

    def get_kv_cache_layer_configs(self) -> dict[str, KVCacheLayerConfig]:
        block_size = self.cache_config.block_size
        spec = AttentionSpec(block_size=block_size, num_kv_heads=1, head_size=HEAD_SIZE, dtype=torch.float16)
        return {"attention": FullAttentionManager.layer_config(spec)}

    def get_supported_kv_cache_layouts(self) -> list[str]:
        return ["LBHNC"]

    def determine_available_memory(self) -> int:
        return KV_TOKENS * KV_BYTES_PER_TOKEN

    def compile_or_warm_up_model(self) -> CompilationTimes:
        return CompilationTimes(language_model=0, encoder=0)

    def initialize_from_config(self, kv_cache_config: object) -> None:
        """The scheduler counts the cache's blocks; nothing is stored in them."""

    def reset_encoder_cache(self) -> None:
        """There is no encoder."""

    def get_kv_connector_handshake_metadata(self) -> None:
        """There is no KV connector."""
