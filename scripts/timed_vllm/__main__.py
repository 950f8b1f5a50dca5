"""vLLM's command line, started faster. Nearly all of a start goes into imports."""

import gc
import sys

# These serve images and GPU kernels, and vLLM and Transformers do without them if they seem absent.
sys.modules.update(dict.fromkeys(["torchvision", "torchaudio", "b12x", "cutlass", "flashinfer"]))  # type: ignore[arg-type]
gc.set_threshold(200_000)

if __name__ == "__main__":
    from vllm.entrypoints.cli.main import main

    main()
