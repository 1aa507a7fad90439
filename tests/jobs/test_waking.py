import sqlite3
from contextlib import closing

from tests.processes import Home


def test_a_command_that_ends_at_once_still_wakes_the_workers(tmp_path):
    with Home(tmp_path, postgresql="") as home:
        home.run("init")
        home.python("from jobs.queue import enqueue; Heartbeat.record('bulk', 'a'); enqueue('jobs.schedule.tidy')")
        with closing(sqlite3.connect(home.path / "broker.sqlite3")) as broker:
            assert broker.execute("SELECT count(*) FROM kombu_message").fetchone() == (1,)
