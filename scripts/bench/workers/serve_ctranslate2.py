"""The peer of `nmt serve`: FastAPI on uvloop and httptools, which batches for CTranslate2 in int8.

It checks nothing, and runs one batch on each core. `POST /tune` sets the size of a batch and the time to wait for one.
"""

import asyncio
import gc
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import ctranslate2
import uvicorn
from fastapi import FastAPI, Request, Response
from sentencepiece import SentencePieceProcessor

job = json.loads(sys.argv[1])
translator = ctranslate2.Translator(job["export"], compute_type="int8", inter_threads=job["cores"], intra_threads=1)
tokenizer = SentencePieceProcessor(model_file=f"{job['model']}/tokenizer.model")
queue, threads, gathering = asyncio.Queue(), ThreadPoolExecutor(job["cores"]), asyncio.Lock()
batching = {"size": 16, "wait_ms": 0}


def translate_batch(sources):
    expected = (max(map(len, sources)) + 1) * job["length_ratio"]
    return translator.translate_batch(
        sources,
        beam_size=job["beam"],
        length_penalty=job["length_penalty"],
        max_input_length=0,
        max_decoding_length=int(job["length_factor"] * expected + job["length_slack"]),
        disable_unk=True,
    )


async def feed_one_core():
    while True:
        async with gathering:
            batch = [await queue.get()]
            if queue.qsize() + 1 < batching["size"]:
                await asyncio.sleep(batching["wait_ms"] / 1000)
            while len(batch) < batching["size"] and not queue.empty():
                batch.append(queue.get_nowait())
        sources, futures = zip(*batch, strict=True)
        results = await asyncio.get_running_loop().run_in_executor(threads, translate_batch, sources)
        for future, result in zip(futures, results, strict=True):
            future.set_result(result.hypotheses[0])


@asynccontextmanager
async def lifespan(_):
    tasks = [asyncio.create_task(feed_one_core()) for _ in range(job["cores"])]
    yield
    for task in tasks:
        task.cancel()


app = FastAPI(lifespan=lifespan)


@app.post("/translate")
async def translate(request: Request):
    future = asyncio.get_running_loop().create_future()
    queue.put_nowait((tokenizer.encode(json.loads(await request.body())["q"], out_type=str), future))
    return Response(json.dumps({"translatedText": tokenizer.decode(await future)}), media_type="application/json")


@app.post("/tune")
async def tune(size: int, wait_ms: float):
    batching.update(size=size, wait_ms=wait_ms)


listener = socket.create_server(("127.0.0.1", 0))
gc.freeze()
print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
options = {"loop": "uvloop", "http": "httptools", "log_level": "warning", "access_log": False, "server_header": False}
uvicorn.Server(uvicorn.Config(app, **options)).run([listener])
