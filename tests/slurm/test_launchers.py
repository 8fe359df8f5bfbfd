"""srun, and the shells and batch jobs that inherit a step's variables."""

import shlex
import sys

import pytest

from tests.processes import BSP, run
from tests.slurm.jobs import JOB, SPREAD, end_of, finished, log_of, submit
from tests.test_launchers import PROBE, SIZE


def test_srun_with_a_wrapper(here, library):
    wrapper = ["timeout", 60, "sh", "-c", '"$@" && true', "sh"]
    done = run("srun", *SPREAD, library.plugin, "-K", *wrapper, *BSP, *JOB)
    assert done.returncode == 0, done.stderr
    assert finished(here) == (2, None)


@pytest.mark.parametrize("plugin", ["--mpi=none", "--mpi=pmi2", "--mpi=pmix"])
def test_srun_with_the_wrong_plugin_or_with_n_is_refused(here, library, plugin):
    if plugin == library.plugin:
        done = run("srun", "-n", 2, plugin, *BSP, *JOB, "-n", 2)
        assert (done.returncode, done.stderr.count("already a job of 2")) == (2, 1), done.stderr
    else:
        done = run("srun", "-n", 2, plugin, *BSP, *JOB)
        is_refused = (done.returncode, done.stderr.count("do not match")) == (2, 1)
        aborts = not library.is_mpich and done.returncode and "in MPI_Init" in done.stderr
        assert is_refused or aborts, done.stderr  # Open MPI 4 does not let bsp speak
    assert not (here / "out.csv").exists()


def typed(here, srun, commands):
    """What each of the commands prints when a person types it into the shell of `srun --pty`."""
    lines = [f"{shlex.join(map(str, x))} >{n}.txt </dev/null" for n, x in enumerate(commands)]
    (here / "typed").write_text("\n".join([*lines, "exit", ""]))
    terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    shell = ["srun", *srun, "--pty", "bash", "--rcfile", "typed"]
    print(run(sys.executable, "-c", terminal, *shell, timeout=120).stdout)
    return [(here / f"{n}.txt").read_text().split() for n in range(len(commands))]


@pytest.mark.parametrize(("tasks", "plugin"), [(1, "pmi2"), (4, "pmi2"), (4, "pmix"), (4, "none")])
def test_commands_in_an_interactive_shell(here, library, tasks, plugin):
    (here / "size.py").write_text(SIZE)
    commands = [PROBE, [*BSP, "launch", "-n", 2, "size.py"]]
    commands += [["env", "SLURM_OVERLAP=1", library.mpiexec, "-n", 2, *PROBE]]
    commands += [["srun", "--overlap", "-n", 2, library.plugin, *PROBE]] * (tasks > 1)
    found = typed(here, ["-N", 1, "-n", tasks, f"--mpi={plugin}"], commands)
    assert found == [["1"], ["2"], ["2", "2"], ["2", "2"]][: len(commands)]


def test_a_batch_job_that_was_submitted_from_a_step(here, library):
    wrapped = f"{shlex.join(PROBE)} && exec {shlex.join([*BSP, *JOB])} -n 2"
    sbatch = ["sbatch", "--parsable", "-n", 2, "--wrap", wrapped]
    first = '[ "$SLURM_PROCID" != 0 ] || "$@"'
    job = run("srun", "-n", 4, library.plugin, "sh", "-c", first, "sh", *sbatch).stdout.strip()
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, None))
    assert log_of(here).startswith("1\n")


def test_a_notebook_in_a_step_of_several_tasks(here):
    (here / "ipykernel_launcher.py").write_text(SIZE)
    done = run("srun", "-n", 2, "--mpi=pmi2", sys.executable, "-m", "ipykernel_launcher")
    assert done.stdout == "1\n1\n"


def test_srun_places_the_ranks_by_the_slots_of_the_hosts(here):
    doctor = shlex.join([*BSP, "doctor", "-n", "4", "--hosts", "n1:1,n2:3"])
    job = submit(
        "-N", 2, "--ntasks-per-node", 3, "--wrap", doctor, env={"BSP_LAUNCHER": "srun --mpi=pmi2"}
    )
    assert end_of(job) == {"COMPLETED"} and "n1 (1), n2 (3)" in log_of(here)


@pytest.mark.parametrize("start", ["alone", "srun", "-n"])
def test_threads_follow_cpus_per_task(here, library, start):
    """The nodes have 8 cores to give, whatever this machine has."""
    script = "from bsp.partition.runtime import cores, world; world.communicator()\n"
    script += "cores.allowed = lambda: set(range(8)); cores._masks = ()\n"
    (here / "count.py").write_text(script + "print(*cores.wanted())")
    words = {"srun": ["srun", library.plugin, *BSP, "launch"], "-n": [*BSP, "launch", "-n", "2"]}
    command = shlex.join([*words.get(start, [*BSP, "launch"]), "count.py"])
    job = submit("-N", 1, "-n", 2, "--cpus-per-task", 3, "--wrap", command)
    assert end_of(job) == {"COMPLETED"} and log_of(here).startswith("3 Slurm's"), log_of(here)
