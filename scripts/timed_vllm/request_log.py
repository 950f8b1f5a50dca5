"""Writes down each finished request as vLLM measured it: the numbers that feed its histograms."""

import json
import os
from dataclasses import asdict

from vllm.v1.metrics.loggers import StatLoggerBase
from vllm.v1.metrics.stats import IterationStats


class RequestLog(StatLoggerBase):
    def __init__(self, vllm_config: object, engine_index: int = 0) -> None:
        self.path = os.environ.get("TIMED_REQUEST_LOG")

    def record(self, scheduler_stats: object, iteration_stats: IterationStats | None, **_: object) -> None:
        if self.path and iteration_stats and iteration_stats.finished_requests:
            with open(self.path, "a") as log:
                for request in iteration_stats.finished_requests:
                    print(
                        json.dumps({**asdict(request), "finish_reason": str(request.finish_reason)}), file=log
                    )

    def log_engine_initialized(self) -> None:
        """Only requests are logged."""
