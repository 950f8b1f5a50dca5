"""Tells vLLM that there is a device, and which worker drives it."""

from typing import Any

from vllm.platforms.interface import Platform, PlatformEnum


class TimedPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = "cpu"
    device_type = "cpu"
    dispatch_key = "CPU"
    dist_backend = "gloo"

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        vllm_config.parallel_config.worker_cls = "timed_vllm.worker.TimedWorker"
        # The worker sleeps on the engine's thread, so no step can overlap the next.
        vllm_config.scheduler_config.async_scheduling = False

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "timed"

    @classmethod
    def get_device_total_memory(cls, device_id: int = 0) -> int:
        """vLLM picks its default batch limits by this; 80 GB gives those of an H100."""
        return 80 * 2**30

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return False

    @classmethod
    def import_kernels(cls) -> None:
        """There are none to load."""

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: Any) -> None:
        """There is no attention backend to suit."""
