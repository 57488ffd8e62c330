"""The parts of the server that a test cannot reach quickly over HTTP."""

import asyncio
import logging
import os
import signal
from functools import partial
from types import SimpleNamespace

import pytest
import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request
from uvicorn.server import ServerState

from nmt.errors import RunError, UserError
from nmt.server import bodies, downloads, service
from nmt.server.connection import Connection
from nmt.server.detection import Detector
from nmt.server.engine import Job
from nmt.server.failures import Failure
from nmt.server.languages import Catalogue
from nmt.server.pool import Busy, Pool
from nmt.server.worker import Worker
from nmt.text.model_languages import Languages, Trained

JOB = Job(["a"], "lines", "en", "de")


class Compilable:
    """An engine that answers with its state. Its build is a file, which appears once another file does."""

    def __init__(self, folder, works):
        self.folder, self.works, self.compiled = folder, works, False

    def __call__(self, jobs):
        return [self.compiled] * len(jobs)

    def can_compile(self):
        return True

    def compile(self):
        while not (self.folder / "go").exists():
            os.sched_yield()
        if not self.works:
            raise RunError("compiling the decoder failed")
        self.compiled = True


@pytest.mark.parametrize("works", [True, False])
def test_requests_do_not_wait_for_compiling_and_then_use_the_build(tmp_path, monkeypatch, caplog, works):
    monkeypatch.setattr(service, "find_compiler", lambda: "g++")
    served = service.Service(Compilable(tmp_path, works), workers=1, max_queue=4)

    async def main():
        compiling = asyncio.create_task(served.compile())
        try:
            assert await served.run(JOB, None) is False and not compiling.done()
            (tmp_path / "go").touch()
            await compiling
            assert await served.run(JOB, None) is works
        finally:
            served.stop()

    with caplog.at_level(logging.INFO):
        asyncio.run(main())
    assert ("The decoder is compiled" if works else "compiling the decoder failed") in caplog.text


@pytest.mark.parametrize("fork", [True, False])
def test_a_worker_that_was_killed_while_idle_is_replaced(fork):
    worker = Worker(partial(partial, sorted), fork)

    async def main():
        try:
            assert await worker.call([2, 1]) == [1, 2]
            os.kill(worker.process.pid, signal.SIGKILL)
            await worker.reader.read()
            assert await worker.call([4, 3]) == [3, 4]
        finally:
            worker.stop()

    asyncio.run(main())


def test_a_worker_can_be_stopped_while_it_starts():
    worker = Worker(lambda: sorted)

    async def main():
        call = asyncio.create_task(worker.call([2, 1]))
        await asyncio.sleep(0)
        worker.stop()
        try:
            with pytest.raises(Failure):
                await call
        finally:
            worker.stop()

    asyncio.run(main())


def test_a_worker_is_replaced_after_a_large_job():
    worker = Worker(lambda: lambda size: (os.getpid(), bytes(size)))

    async def main():
        try:
            return [(await worker.call(size))[0] for size in (1, 1 << 20, 1)]
        finally:
            worker.stop()

    first, second, third = asyncio.run(main())
    assert first == second != third


def test_batches_are_shared_among_the_workers_and_limited_in_size():
    async def sizes(workers, jobs, batch_size):
        echo = SimpleNamespace(call=lambda batch: asyncio.sleep(0, [len(batch)] * len(batch)))
        pool = Pool([echo] * workers, 100, batch_size)
        return await asyncio.gather(*(pool.run(None, 10) for _ in range(jobs)))

    assert asyncio.run(sizes(workers=2, jobs=8, batch_size=1000)) == [4] * 8
    assert asyncio.run(sizes(workers=1, jobs=7, batch_size=30)) == [3] * 6 + [1]


def test_downloads_are_bounded_and_expire(monkeypatch):
    monkeypatch.setattr(downloads, "KEPT_SECONDS", 0)

    async def main():
        store = downloads.Downloads(10_000)
        token = store.add(downloads.Download("a.txt", bytes(10_000)))
        assert token in store.files
        with pytest.raises(Busy):
            store.check_room()
        await asyncio.sleep(0.01)
        store.check_room()
        assert not store.files

    asyncio.run(main())


def test_a_download_expires_soon_after_it_is_fetched(monkeypatch):
    monkeypatch.setattr(downloads, "KEPT_AFTER_DOWNLOAD", 0)

    async def main():
        store, file = downloads.Downloads(10_000), downloads.Download("a.txt", b"a")
        fetched, waiting = store.add(file), store.add(file)
        assert store.fetch(fetched) == store.fetch(fetched) == file
        await asyncio.sleep(0.01)
        assert list(store.files) == [waiting] and store.room == 10_000 - 1 - downloads.OVERHEAD

    asyncio.run(main())


def test_bodies_that_never_end_are_bounded_in_time_and_in_memory(monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.2)
    read = bodies.BodyReader(100_000, 100_000)

    async def stalled():
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(100_000), "more_body": True})
        await read(Request({"type": "http", "headers": []}, messages.get))

    async def main():
        return await asyncio.gather(*(stalled() for _ in range(9)), return_exceptions=True)

    *slow, last = asyncio.run(main())
    assert [each.status_code for each in slow if isinstance(each, HTTPException)] == [408] * 8
    assert isinstance(last, Busy) and read.held == 0


@pytest.mark.parametrize(
    ("start", "trickle"),
    [(b"", b""), (b"GET /", b"a"), (b"POST /translate HTTP/1.1\r\nContent-Length: 999999\r\n\r\n", b"a")],
)
def test_a_connection_is_closed_if_it_is_silent_or_only_trickles(start, trickle):
    config = uvicorn.Config(print, interface="asgi3", ws="none", log_config=None, timeout_keep_alive=0.1)
    connect = partial(
        Connection, Pool([], limit=0, batch_size=1), config=config, server_state=ServerState(), app_state={}
    )

    async def main():
        async with await asyncio.get_running_loop().create_server(connect, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(start)
            ended = asyncio.gather(reader.read(), return_exceptions=True)
            async with asyncio.timeout(30):
                while not ended.done():
                    writer.write(trickle)
                    await asyncio.sleep(0.01)
            writer.close()

    asyncio.run(main())


def model(sources, targets, trained=None, tags=()):
    """What a catalogue needs of a translator. Without `trained`, it has one direction."""
    languages = trained and Languages(sources, targets, tuple(Trained(*each, 1, None, 1) for each in trained))
    info, tokenizer = SimpleNamespace(languages=languages), SimpleNamespace(language_tags=tags)
    return SimpleNamespace(info=info, tokenizer=tokenizer, source_langs=sources, target_langs=targets)


def test_a_trained_direction_wins_over_a_zero_shot_one():
    names = ("eng_Latn", "zho_Hans", "zho_Hant")
    catalogue = Catalogue([model(names, names, [names[:2]]), model(["English"], ["zh-Hant"])])
    assert catalogue.codes == ["en", "zh-Hans", "zh-Hant"]
    assert catalogue.offers[catalogue.resolve("en", "zh-CN")] == (0, names[:2])
    assert catalogue.offers[catalogue.resolve("en", "zh")] == (0, names[:2])
    assert catalogue.offers[catalogue.resolve("EN-us", "zt")] == (1, ("English", "zh-Hant"))


def test_the_groups_of_opus_mt():
    catalogue = Catalogue([model(["en"], ["mul"], tags=["fra", "spa"]), model(["mul"], ["en"])])
    assert catalogue.offers[catalogue.resolve("en", "es")] == (0, ("en", "spa"))
    assert catalogue.offers[catalogue.resolve("it", "en")] == (1, ("mul", "en"))
    with pytest.raises(UserError, match="it is not supported"):
        catalogue.resolve("it", "es")


def test_a_language_that_the_detector_lacks_is_found_by_being_no_other():
    detect = Detector(["es", "mi"])
    assert detect(["Los niños juegan en el parque."], ["mi", "es"])[0]["language"] == "es"
    assert detect(["Kei te tākaro ngā tamariki i te papa."], ["es", "mi"])[0]["language"] == "mi"
