import json

from tests.processes import Home, wait_until

CHUNKS_RUNNING = "jobs_job WHERE parent_id IS NOT NULL AND state = 'running'"


def test_the_command_shares_a_refit_among_processes_and_gets_the_same_version(tmp_path):
    with Home(tmp_path) as home:
        home.run("init")
        home.python(
            "from moodbase.demo.fill import fill_registry\n"
            "fill_registry(patients=1500, sites=4, instruments=['phq9', 'gad7'])"
        )
        refit = ("refit", "relapse", "--set", "replicates=200", "--json", "--workers")
        alone = home.run(*refit, 1)
        with (tmp_path / "shared.json").open("w") as output:
            shared = home.start(*refit, 2, stdout=output)
        wait_until(lambda: home.count(CHUNKS_RUNNING) == 2)
        assert shared.wait(120) == 0

    first, second = json.loads(alone.stdout), json.loads((tmp_path / "shared.json").read_text())
    assert (second["parameters"], second["report"]) == (first["parameters"], first["report"])
    assert "%|" not in alone.stderr, "A progress bar is for a terminal."
