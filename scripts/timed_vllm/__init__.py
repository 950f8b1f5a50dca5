"""A vLLM platform plugin whose forward pass is a known delay."""


def platform_class() -> str:
    """vLLM asks for the name before its own platform classes can be imported."""
    return "timed_vllm.device.TimedPlatform"
