"""Measures the processor time that an idle worker and its database take. It needs Linux.

python -m tests.benchmarks.idle [--spaces 1000]
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Timer

import psycopg

from echo_memory import Memory
from echo_memory.storage.embedded import EmbeddedServer

IDLE_SECONDS = 20


def database_seconds(url):
    """The processor time so far of the server's processes for the product's connections."""
    with psycopg.connect(url) as connection:
        pids = connection.execute("SELECT pid FROM pg_stat_activity WHERE application_name = 'echo-memory'")
        times = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for (pid,) in pids]
    return sum(int(ticks) for pair in times for ticks in pair) / os.sysconf("SC_CLK_TCK")


def idle(spaces):
    note = {"source": "billing", "relation_type": "uses", "fact": "Billing uses Stripe", "confidence": "extracted"}
    with TemporaryDirectory() as home, Memory(home=home, database_url="", owner_url="", background=False) as memory:
        server = EmbeddedServer(Path(home))
        try:
            for number in range(spaces):
                user = memory.acting_as(user_id=f"user {number}")
                user.write_episode("shared", "s", [{"name": "billing", "type": "service"}], [note])
            for space in memory.operator.status().spaces:
                memory._store.catch_up(space.space)
            own, database, stop = time.process_time(), database_seconds(server.start()), Event()
            Timer(IDLE_SECONDS, stop.set).start()
            memory.operator.work(stop)
            own, database = time.process_time() - own, database_seconds(server.start()) - database
        finally:
            server.stop()
    print(f"idle beside {spaces:,} spaces: worker {own / IDLE_SECONDS:.2%}, database {database / IDLE_SECONDS:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spaces", type=int, default=1000)
    idle(parser.parse_args().spaces)
