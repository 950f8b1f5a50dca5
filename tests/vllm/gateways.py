"""Real gateways in front of a server. Each is a context manager that gives the fields of a target."""

import contextlib
import json
import secrets

import servers
from servers import free_port, script, serving

# LiteLLM fetches these unless it is told to use its own copies. This release sends no telemetry.
LITELLM_DOWNLOADS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@contextlib.contextmanager
def nginx(upstream, folder):
    """With its defaults, which buffer the stream."""
    port = free_port()
    with servers.nginx(folder, f"listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; }}"):
        yield {"url": f"http://127.0.0.1:{port}"}


@contextlib.contextmanager
def litellm(upstream, folder):
    program, port = script("gateway-env", "litellm") / "bin/litellm", free_port()
    route = {"model": "hosted_vllm/timed", "api_base": upstream + "/v1", "api_key": "none"}
    key = "sk-" + secrets.token_hex(32)
    config = {
        "model_list": [{"model_name": "timed", "litellm_params": route}],
        "general_settings": {"master_key": key},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    command = [program, "--config", folder / "litellm.yaml", "--host", "127.0.0.1", "--port", port]
    offline = {"no_proxy": "127.0.0.1", **{f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_DOWNLOADS}}
    url = f"http://127.0.0.1:{port}"
    with serving(command, url + "/health/liveliness", folder / "log", offline):
        yield {"url": url, "api_key": key}


@contextlib.contextmanager
def sglang_router(upstream, folder):
    python, port = script("gateway-env", "sglang-router") / "bin/python", free_port()
    command = [python, "-m", "sglang_router.launch_router", "--worker-urls", upstream]
    command += ["--host", "127.0.0.1", "--port", port, "--worker-startup-check-interval", 1]
    command += ["--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()]
    url = f"http://127.0.0.1:{port}"
    with serving(command, url + "/readiness", folder / "log", {"no_proxy": "127.0.0.1"}, patience_s=60):
        yield {"url": url}
