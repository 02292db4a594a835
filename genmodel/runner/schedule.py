"""From a plan to its results: name each run by all that it depends on, and carry out those that are not stored."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from joblib import cpu_count

from genmodel.errors import GenmodelError
from genmodel.runner.cluster import run_on_dask
from genmodel.runner.fingerprint import content, digest, source
from genmodel.runner.local import run_locally
from genmodel.runner.outputs import require_replaceable
from genmodel.runner.plan import Plan, read_plan, within
from genmodel.runner.results import Results, collect
from genmodel.runner.run import Finished, Run
from genmodel.runner.store import Store


def experiment(
    plan: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    stored_only: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Results:
    """Run a plan, given as a TOML file or as a mapping of the same shape, and write its results to the folder `out`.

    `workers` counts local processes: by default as many as the cores allow, and 0 runs in this process. `scheduler` is
    the address of a Dask scheduler to use in their place. `stored_only` runs nothing, and reports what is finished.
    `progress` is handed a line for each run.
    """
    if workers is not None and (scheduler or workers < 0):
        raise GenmodelError("workers is a count of local processes, 0 or more, and does not go with a scheduler")
    source.cache_clear()  # new workers load genmodel as it is now, even if it was edited since this process began
    checked = read_plan(plan)
    runs = _runs(checked)
    if out is None:
        out = Path("results", "experiment" if isinstance(plan, Mapping) else Path(plan).stem)
    folder = Path(out).expanduser()
    require_replaceable(folder, checked.files)
    store = Store(folder)
    say = progress or (lambda line: None)

    done = {run.key: finished for run in runs if (finished := store.load(run.key))}
    # Two settings that differ only in name are one run.
    todo = [] if stored_only else list({run.key: run for run in runs if run.key not in done}.values())
    say(f"{len(runs):,} runs: {sum(run.key in done for run in runs):,} stored in {out}, {len(todo):,} to do")
    if todo:
        with closing(_carry_out(todo, checked, workers, scheduler)) as finishing:
            for count, (run, finished) in enumerate(finishing, 1):
                store.save(run.key, finished)
                done[run.key] = finished
                row = finished.row
                state = f"failed: {row['error']}" if finished.scores is None else f"{row['seconds']:.2f} s"
                say(f"[{count}/{len(todo)}] {run.data}, {run.setting}, seed {run.seed}: {state}")
    if not done:
        raise GenmodelError(
            f"{out} holds no run of this plan, with today's data and code. "
            "Any earlier reports there are unchanged; leave out --stored-only to do the runs"
        )
    results = collect(checked, [(run, done[run.key]) for run in runs if run.key in done], store)
    require_replaceable(folder, checked.files)  # again, as the runs may have taken hours
    results.write()
    return results


def _runs(plan: Plan) -> list[Run]:
    runs = []
    for name, data in plan.data.items():
        for seed in data.seeds or plan.seeds:
            with within(f"data.{name}"):
                train, test = data.split(plan.holdout, seed)
            split = digest(name, data.fingerprint, content(train), content(test), seed, plan.threads)
            runs += [
                Run(digest(split, method.fingerprint), name, setting, seed, plan.threads, train, test, method)
                for setting, method in plan.settings.items()
            ]
    return runs


def _carry_out(
    runs: list[Run], plan: Plan, workers: int | None, scheduler: str | None
) -> Generator[tuple[Run, Finished]]:
    if scheduler:
        return run_on_dask(runs, plan.data, scheduler)
    return run_locally(runs, plan.data, max(1, cpu_count() // plan.threads) if workers is None else workers)
