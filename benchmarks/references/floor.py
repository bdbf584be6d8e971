import asyncio
import subprocess
import sys
import time
from contextlib import suppress

import psycopg

from benchmarks.wire import Wire
from tests.support.instance import ROOT, Instance, free_port

_CLIENTS = 16
_TABLES = """
DROP SCHEMA IF EXISTS floor CASCADE; CREATE SCHEMA floor;
CREATE TABLE floor.agent AS SELECT 1 AS id, 'Bearer floor' AS token;
CREATE TABLE floor.card AS SELECT id, NULL::int AS agent FROM generate_series(1, 50000) id;
ALTER TABLE floor.card ADD PRIMARY KEY (id);
CREATE INDEX ON floor.card (id) WHERE agent IS NULL;
CREATE TABLE floor.audit (card int, agent int, at timestamptz DEFAULT now(), id serial PRIMARY KEY);
ANALYZE floor.card;
"""


async def requests_a_second(instance: Instance, seconds: float) -> float:
    """Served by granian's WSGI mode in two processes, on the instance's own PostgreSQL."""
    with psycopg.connect(instance.database_url) as database:
        database.execute(_TABLES)
    port = free_port()
    options = ["--interface=wsgi", "--workers=2", "--blocking-threads=4", f"--port={port}", "--no-log"]
    command = [sys.executable, "-m", "granian", *options, "benchmarks.references.floor_app:application"]
    with subprocess.Popen(command, env=instance.env | {"DATABASE_URL": instance.database_url}, cwd=ROOT) as server:
        try:
            await _load(port, 2)
            return await _load(port, seconds)
        finally:
            server.terminate()


async def _load(port: int, seconds: float) -> float:
    wires = [await _connect(port) for _ in range(_CLIENTS)]
    await asyncio.gather(*(wire.post("claim") for wire in wires))
    began = time.perf_counter()

    async def claim(wire: Wire) -> int:
        count = 0
        while time.perf_counter() < began + seconds:
            await wire.post("claim")
            count += 1
        wire.close()
        return count

    return sum(await asyncio.gather(*map(claim, wires))) / (time.perf_counter() - began)


async def _connect(port: int) -> Wire:
    async with asyncio.timeout(30):
        while True:
            with suppress(ConnectionError):
                return await Wire.open(port, "floor")
            await asyncio.sleep(0.1)
