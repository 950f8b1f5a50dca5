"""Usage: realtime_server.py PORT LOG

vLLM's own /v1/realtime route, with no model behind it: the smallest that has this route is too large
for a test. A word comes for each half second of speech, and the last one LAG_S after the speech ends.
"""

import asyncio
import json
import sys
import time
from types import SimpleNamespace

import uvicorn
from fastapi import FastAPI
from vllm.entrypoints.speech_to_text.realtime.api_router import router

LAG_S, SAMPLES_PER_WORD = 0.3, 8000
WORD = SimpleNamespace(prompt_token_ids=[1] * 7, outputs=[SimpleNamespace(text=" word", token_ids=[2])])


async def generate(prompt, **_):
    samples = words = 0
    async for frame in prompt:
        samples += len(frame)
        if samples // SAMPLES_PER_WORD > words:
            words += 1
            yield WORD
    ended = time.monotonic()
    await asyncio.sleep(LAG_S)
    with open(sys.argv[2], "a") as log:
        print(json.dumps({"samples": samples, "lag_ms": (time.monotonic() - ended) * 1000}), file=log)
    yield WORD


app = FastAPI()
app.include_router(router)
app.get("/health")(lambda: "ok")
app.state.openai_serving_realtime = SimpleNamespace(
    _is_model_supported=lambda model: model == "speech",
    create_error_response=lambda message, **_: SimpleNamespace(error=SimpleNamespace(message=message)),
    transcribe_realtime=lambda audio, _: audio,
    model_cls=SimpleNamespace(realtime_max_tokens=1),
    engine_client=SimpleNamespace(generate=generate, abort=lambda _: asyncio.sleep(0)),
)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
