"""Jobs across hosts, with MPI over TCP."""

import json

from tests.counting import expected, lay_out
from tests.everything import assert_same_files, one_rank_answers
from tests.kills import wait_for
from tests.processes import BSP, ROOT, run, started


def test_results_equal_one_ranks(hosts, tmp_path):
    job = ["launch", "-n", 4, "--hosts", ",".join(hosts), ROOT / "tests" / "everything.py"]
    done = run(*hosts["ash"].within(tmp_path), *BSP, *job, timeout=200)
    assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path, one_rank_answers(tmp_path / "alone"))


def test_doctor_sees_the_hosts_of_a_file_and_talks_over_the_network(hosts, tmp_path):
    before = hosts["elm"].bytes_sent()
    (tmp_path / "hosts.txt").write_text(
        "\ufeff# rack 1\r\nash slots=2\r\nelm:1\r\n\r\nfir\r\nfir\r\n"
    )
    done = run(*hosts["ash"].within(tmp_path), *BSP, "doctor", "-n", 5, "--hosts", "hosts.txt")
    assert "ash (2), elm (1), fir (2)" in done.stdout, done.stderr
    assert "exchange         ok" in done.stdout
    assert hosts["elm"].bytes_sent() - before > 20e6  # twice, four fifths of 16 MiB


def test_a_host_is_cut_off_and_the_job_resumes_on_the_rest(hosts, tmp_path):
    """It is rank 0's, and it still sees the files, so its ranks could confuse the next attempt."""
    (lay_out(tmp_path) / "hold").touch()
    job = ["run", "count.py", "ring.txt", "-o", "out.csv", "--stats", "stats.json"]
    job += ["-n", 4, "--hosts", "elm,ash,fir,oak", "--timeout", "5s"]
    job += ["--checkpoint", "ck", "--checkpoint-every", 2]
    with started(*hosts["ash"].within(tmp_path), *BSP, *job) as supervisor:
        wait_for((tmp_path / "reached").exists)
        assert len(hosts["elm"].ranks()) == 1
        hosts["elm"].set_link("down")
        try:
            (tmp_path / "hold").unlink()
            errors = supervisor.communicate(timeout=120)[1]
            wait_for(lambda: not any(host.ranks() for host in hosts.values()), 20)
        finally:
            hosts["elm"].set_link("up")
    assert supervisor.returncode == 0, errors
    assert (tmp_path / "out.csv").read_text() == expected()
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["ranks"], stats["resumed_from"]) == (3, 4)
    assert stats["restarts"] == [
        "a rank did not answer for 5 s: no answer from elm, so going on with 3 ranks"
    ]
