"""Stan on unusual machines. Each test runs the package as a user would, in a child process."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from cmdstanpy import CmdStanModel

import zshrink as zs
from zshrink.engine.install import ensure_toolchain
from zshrink.engine.programs import STAN_DIRECTORY
from zshrink.engine.progress import SamplingProgress
from zshrink.engine.toolchain import Toolchain

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
COMMAND = [sys.executable, "-m", "zshrink"]


def start_process(command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes)


def wait_for_descendant(process, predicate):
    while process.poll() is None:
        found = psutil.Process(process.pid).children(recursive=True)
        try:
            if any(predicate(child) for child in found):
                return found
        except psutil.Error:
            pass  # one of them has just ended
        time.sleep(0.05)
    pytest.fail(f"it ended first: {process.communicate()}")


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.csv"
    path.write_text("z\n" + "\n".join(map(str, zs.Normal(0, 2).rvs(200, 1))))
    return path


def test_without_stan_or_a_source_for_it_only_fits_fail(tmp_path, corpus):
    cache = tmp_path / "cache"
    variables = {
        "ZSHRINK_CACHE": cache,
        "CMDSTAN": "",
        "ZSHRINK_CHANNEL": (tmp_path / "none").as_uri(),
    }
    for command, expected in ((["shrink", corpus], "post_mean"), (["doctor"], "missing")):
        assert expected in start_process([*COMMAND, *command], **variables).communicate()[0]
    assert not cache.exists()
    fit = start_process([*COMMAND, "fit", corpus], **variables)
    message = fit.communicate()[1]
    assert fit.returncode == 1
    assert message.count("Error:") == 1
    assert "zshrink setup" in message
    assert "Traceback" not in message
    assert [path.name for path in cache.iterdir()] == ["locks"]


@pytest.mark.parametrize(("version", "reason"), [(None, "not a CmdStan"), ("2.30.1", "older than")])
def test_an_unsuitable_cmdstan_is_recognised(tmp_path, version, reason):
    if version:
        (tmp_path / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    assert reason in Toolchain(tmp_path).find_incompatibility()


@pytest.mark.stan
def test_a_cold_cache_under_a_path_with_spaces_gets_one_build(tmp_path, corpus):
    """With a killed build before it, a read-only package, a German locale and an ASCII terminal."""
    home, package = tmp_path / "Zoë B (lab)", tmp_path / "site" / "zshrink"
    (home / "tmp").mkdir(parents=True)
    shutil.copytree(Path(zs.__file__).parent, package)
    shutil.copytree(STAN_DIRECTORY, package / "stan", dirs_exist_ok=True)
    package.chmod(0o555)
    shipped = sorted(package.rglob("*"))
    variables = {
        "ZSHRINK_CACHE": home / "cache",
        "TMPDIR": home / "tmp",
        "CMDSTAN": ensure_toolchain().cmdstan,
        "PYTHONPATH": package.parent,
        "PYTHONDONTWRITEBYTECODE": 1,
        "LC_ALL": "de_DE.UTF-8",
        "PYTHONIOENCODING": "ascii",
    }
    command = [*COMMAND, "fit", corpus, "--seed", "1"]
    killed = start_process(command, **variables)
    wait_for_descendant(killed, lambda child: "++" in child.name() or "cc1" in child.name())
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    unavoidable = set((home / "tmp").iterdir())  # cmdstanpy makes an empty directory on import

    outputs = [
        process.communicate() for process in [start_process(command, **variables) for _ in range(4)]
    ]
    assert sum("compiling the Stan program" in stderr for _, stderr in outputs) == 1
    assert all("Converged" in printed for printed, _ in outputs), outputs
    assert start_process(command, **variables).communicate() == (outputs[0][0], "")
    assert sorted(path.name for path in (home / "cache").iterdir()) == ["locks", "programs"]
    assert set((home / "tmp").iterdir()) == unavoidable
    assert sorted(package.rglob("*")) == shipped
    package.chmod(0o755)


@pytest.mark.stan
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_fit_leaves_no_chain_or_file(tmp_path, corpus, number):
    (temporary := tmp_path / "tmp").mkdir()
    script = (
        "import signal, sys, zshrink as zs;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job ignores it
        "zs.fit_corpus(sys.argv[1], chains=8, parallel_chains=2, iter_warmup=10**7)"
    )
    process = start_process([sys.executable, "-c", script, corpus], TMPDIR=temporary)
    chains = wait_for_descendant(process, lambda child: "method=sample" in child.cmdline())
    process.send_signal(number)
    process.communicate(timeout=60)
    assert process.returncode != 0
    assert not psutil.wait_procs(chains, timeout=5)[1]
    assert not list(temporary.iterdir())


@pytest.mark.stan
def test_sigterm_during_a_fit_on_a_worker_thread_leaves_no_chain_or_file(tmp_path):
    script = (
        "import threading, zshrink as zs;"
        "options = {'mu': 'normal(0, 1)', 'sigma': 'half-normal(1)', 'iter_warmup': 10**7};"
        "thread = threading.Thread(target=zs.fit_sample, args=([1, 2, 4],), kwargs=options);"
        "thread.start(); thread.join()"
    )
    process = start_process([sys.executable, "-c", script], TMPDIR=tmp_path)
    children = wait_for_descendant(process, lambda child: "method=sample" in child.cmdline())
    process.terminate()
    process.communicate(timeout=60)
    deadline = time.monotonic() + 30
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, children))
    assert not list(tmp_path.iterdir())


@pytest.mark.stan
def test_a_full_disk_during_sampling_is_named(monkeypatch):
    monkeypatch.setattr(CmdStanModel, "sample", Mock(side_effect=ValueError("bad csv")))
    monkeypatch.setattr(shutil, "disk_usage", Mock(return_value=Mock(free=0)))
    with pytest.raises(zs.StanError, match="no space is left"):
        zs.fit_sample([1, 2, 4], mu="normal(0, 1)", sigma="half-normal(1)")


@pytest.mark.parametrize(
    ("redirection", "cause"), [(">&-", "standard output is closed"), (">/dev/full", "No space")]
)
def test_an_unwritable_standard_output_gives_one_line(redirection, cause):
    if "/dev/full" in redirection and sys.platform != "linux":
        pytest.skip("only Linux has /dev/full")
    process = start_process(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "priors"])
    (line,) = process.communicate()[1].splitlines()
    assert cause in line
    assert process.returncode == 1


def test_the_progress_bar_counts_complete_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    progress = SamplingProgress(10)
    for text, expected in [("# a\nlp__,x\n1,2\n3,", 1), ("4\n5,6\n# b\n", 3)]:
        with (tmp_path / "chain.csv").open("a") as file:
            file.write(text)
        progress.count_draws(tmp_path)
        assert progress.bar.n == expected


@pytest.mark.stan
def test_many_fits_keep_temporary_space_and_memory_flat(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    process, usage = psutil.Process(), []
    for count in (20, 180):
        for seed in range(count):
            zs.fit_study(2, 1, seed=seed, chains=2)
        gc.collect()
        usage.append((process.memory_info().rss, process.num_fds(), process.num_threads()))
    memory, files, threads = (after - before for before, after in zip(*usage, strict=True))
    assert memory < 10e6  # the draws of 180 fits would take 25 MB
    assert files <= 0
    assert threads <= 0
    assert not list(tmp_path.iterdir())


@pytest.mark.stan
def test_an_error_in_an_edited_program_is_located():
    with pytest.raises(zs.InputError, match=r"(?s)line 1.*nromal"):
        zs.compile_stan("parameters { real x; } model { x ~ nromal(0, 1); }")
