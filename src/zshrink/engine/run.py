"""Running a compiled program through cmdstanpy, and returning plain arrays."""

import logging
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lazy_loader
import numpy as np

from zshrink.engine.loader import ensure_executable
from zshrink.engine.processes import create_work_directory, map_in_threads
from zshrink.engine.programs import get_program_name, list_programs
from zshrink.engine.progress import SamplingProgress
from zshrink.engine.toolchain import find_toolchain
from zshrink.engine.watchdog import register_directory
from zshrink.errors import ConvergenceError, InputError, StanError

if TYPE_CHECKING:
    import cmdstanpy
else:  # opening and reporting a saved fit import this module, and need no Stan
    cmdstanpy = lazy_loader.load("cmdstanpy")

type StanData = Mapping[str, Any]

# cmdstanpy would print its own view of each attempt; fits carry their diagnostics instead.
_LOGGER = logging.getLogger("cmdstanpy")
_SAMPLER_STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
_SIGNIFICANT_FIGURES = 12
_MIN_FREE_BYTES = 2**20
# A mixture's likelihood has long, flat ridges, on which the default tolerances stop early.
_OPTIMIZER_SETTINGS = {"algorithm": "BFGS", "tol_rel_grad": 1e2, "tol_rel_obj": 1e2}


@dataclass(frozen=True)
class Draws:
    """A run's variables and sampler statistics, each shaped (chain, draw, ...)."""

    variables: dict[str, np.ndarray]
    statistics: dict[str, np.ndarray]
    cmdstan_version: str


def run_sampler(
    code: str,
    data: StanData,
    *,
    seed: int,
    chains: int = 4,
    draws: int = 1000,
    thin: int = 1,
    inits: Sequence[StanData] | StanData | float | None = None,
    **options: Any,
) -> Draws:
    """Run NUTS, keeping `draws` draws of each chain. `options` are cmdstanpy's."""
    defaults: dict[str, Any] = {
        # More chains than cores share the cores evenly; queued ones would leave a core idle.
        "parallel_chains": min(chains, max(4, os.cpu_count() or 1)),
        "show_progress": False,
        "sig_figs": _SIGNIFICANT_FIGURES,
    }
    settings: dict[str, Any] = {
        "seed": seed,
        "chains": chains,
        "iter_sampling": draws * thin,
        "thin": thin,
    }

    def run_chains(model: cmdstanpy.CmdStanModel, files: dict[str, Any]) -> cmdstanpy.CmdStanMCMC:
        run = model.sample(inits=inits, **settings, **files, **defaults | options)
        run.draws()  # read while the files exist
        return run

    progress = SamplingProgress(chains * draws)
    progress.bar.disable |= "show_progress" in options  # True gives cmdstanpy's own bars
    with progress.bar:
        run = _run_program(code, data, run_chains, progress.count_draws)
    table = run.draws().swapaxes(0, 1)
    variables = {key: v.extract_reshape(table) for key, v in run.metadata.stan_vars.items()}
    statistics = {
        _SAMPLER_STATISTICS[column]: table[..., position].copy()
        for position, column in enumerate(run.column_names)
        if column in _SAMPLER_STATISTICS
    }
    statistics["diverging"] = statistics["diverging"] > 0
    config = run.config
    return Draws(variables, statistics, f"{config.stan_major_version}.{config.stan_minor_version}")


def run_optimizer(
    code: str, data: StanData, *, seed: int = 1, **options: Any
) -> dict[str, np.ndarray]:
    """Every variable at the optimum, and the objective there as `lp`.

    A line search that can go no further is not an error: it is how BFGS often ends on a ridge.
    """
    settings = {
        "seed": seed,
        "sig_figs": 17,
        "require_converged": False,
        **_OPTIMIZER_SETTINGS,
        **options,
    }

    def find_optimum(model: cmdstanpy.CmdStanModel, files: dict[str, Any]) -> cmdstanpy.CmdStanMLE:
        run = model.optimize(**files, **settings)
        # Stan reports success when it stops at its iteration limit.
        logs = files["output_dir"].glob("*stdout.txt")
        if any(b"Maximum number of iterations" in log.read_bytes() for log in logs):
            raise ConvergenceError(
                "The optimizer reached its iteration limit before it converged. Try a simpler "
                'model, or method="nuts".'
            )
        return run

    run = _run_program(code, data, find_optimum)
    row = run.optimized_params_np
    variables = {key: v.extract_reshape(row) for key, v in run.metadata.stan_vars.items()}
    return variables | {"lp": row[0]}


def compile_stan(code: str) -> cmdstanpy.CmdStanModel:
    """A Stan program's text as a cmdstanpy model, compiled once by the CmdStan that fits use.

    With `fit.stan_code` and `fit.stan_data`, it reruns or alters a fit in plain cmdstanpy. It
    sets the `CMDSTAN` variable to that CmdStan, which a run's `summary()` and `diagnose()` need.

    Parameters
    ----------
    code : str
        The program's text.

    Returns
    -------
    cmdstanpy.CmdStanModel

    Raises
    ------
    InputError
        If the program has a syntax or type error.
    StanError
        If Stan can't be installed, or the C++ compiler fails.

    Examples
    --------
    >>> fit = zs.fit_sample([1, 2, 4], mu="normal(0, 5)", sigma="half-normal(5)", seed=1)
    >>> run = zs.compile_stan(fit.stan_code).sample(fit.stan_data, seed=1, show_progress=False)
    >>> run.stan_variable("mu").shape
    (4000,)
    """
    if not isinstance(code, str) or "{" not in code:
        raise InputError(
            "compile_stan takes a Stan program's text, such as fit.stan_code or "
            f"Path('model.stan').read_text(); got {code!r:.60}."
        )
    executable = ensure_executable(code)
    if toolchain := find_toolchain():
        cmdstanpy.set_cmdstan_path(str(toolchain.cmdstan))
    return cmdstanpy.CmdStanModel(exe_file=executable)


def _run_program[Result](
    code: str,
    data: StanData,
    call: Callable[[cmdstanpy.CmdStanModel, dict[str, Any]], Result],
    on_poll: Callable[[Path], None] = lambda _directory: None,
) -> Result:
    """`call` the compiled program, with cmdstanpy's `data` and `output_dir` in a work directory."""
    directories: list[Path] = []

    def run_in_directory(executable: Path) -> Result:
        with create_work_directory() as directory, _detect_full_disk(directory):
            directories.append(directory)
            cmdstanpy.write_stan_json(str(directory / "data.json"), data)
            files = {"data": str(directory / "data.json"), "output_dir": directory}
            return call(_load_model(executable), files)

    def poll_directory() -> None:
        with suppress(IndexError, FileNotFoundError):  # before or after the run
            on_poll(directories[0])

    executable = ensure_executable(code)
    if threading.current_thread() is not threading.main_thread():
        register_directory(Path(cmdstanpy._TMPDIR))  # which cmdstanpy removes at a normal exit
    quiet = logging.Filter("nothing passes")
    _LOGGER.addFilter(quiet)
    try:
        # Interrupted while it starts its chains, cmdstanpy would wait for them to finish.
        return map_in_threads(run_in_directory, [executable], 1, poll_directory)[0]
    except StanError, ConvergenceError:
        raise
    except (RuntimeError, TimeoutError) as error:
        raise _convert_run_error(error, code) from error
    except ValueError as error:
        raise InputError(f"Stan refused its settings: {error}") from error
    finally:
        _LOGGER.removeFilter(quiet)


def _convert_run_error(error: Exception, code: str) -> Exception:
    """cmdstanpy's error, without each chain's repetition of it and the build directory's path."""
    message = str(error).partition("Command and output files")[0]
    lines = dict.fromkeys(re.sub(r"in '[^']*program\.stan', ", "", message).strip().splitlines())
    cause = "\n".join(lines)[:2000]
    name = get_program_name(code)
    data_error = re.search(r"(?:Exception: (?=.*data initialization)|_model: )(.*)", cause)
    if data_error and name not in list_programs():
        return InputError(f"The data don't match the program's declarations: {data_error[1]}")
    return StanError(f"Stan couldn't run the program {name}. {cause}")


@cache
def _load_model(executable: Path) -> cmdstanpy.CmdStanModel:
    return cmdstanpy.CmdStanModel(exe_file=executable)


@contextmanager
def _detect_full_disk(directory: Path) -> Iterator[None]:
    """CmdStan ignores failed writes, so cmdstanpy's error would blame a malformed file."""
    try:
        yield
    except Exception as error:
        if directory.exists() and shutil.disk_usage(directory).free < _MIN_FREE_BYTES:
            raise StanError(
                f"Stan couldn't write its output: no space is left in {directory.parent}. Free "
                "some, or set TMPDIR to a directory on another disk."
            ) from error
        raise
