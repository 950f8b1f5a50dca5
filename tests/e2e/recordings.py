"""Small recordings of agent sessions, for the tests of `benchlua replay`."""

import json

BLOCK = 64


def call(t, blocks, out=8, tail=20, **more):
    """A request of a WEKA trace."""
    blocks = list(blocks)
    return {
        "t": t,
        "type": "n",
        "model": "m",
        "in": BLOCK * len(blocks) + tail,
        "out": out,
        "hash_ids": blocks,
        **more,
    }


def subagent(t, requests, status="completed"):
    return {"type": "subagent", "t": t, "agent_id": f"a{t}", "status": status, "requests": requests}


def weka(requests, name="s", scope="local"):
    return {"id": name, "models": ["m"], "block_size": BLOCK, "hash_id_scope": scope, "requests": requests}


def growing(name, calls, first_blocks, step_blocks, think_s, out=8):
    """A session that only ever adds to its history."""
    steps = [
        call(
            i * (think_s + 1),
            range(1, first_blocks + i * step_blocks + 1),
            out,
            api_time=1,
            think_time=think_s * (i > 0),
        )
        for i in range(calls)
    ]
    return weka(steps, name)


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
