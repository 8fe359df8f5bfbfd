"""Jobs across hosts, with MPI over TCP."""

from tests.everything import assert_same_files, one_rank_answers
from tests.processes import BSP, ROOT, run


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
