"""The `duplex` command. Each subcommand is a thin call of the Python API, imported late so that --help is quick."""

import gc
import io
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

import duplex_sdk
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.export.targets import DEFAULT_TARGET, TARGETS

SPARE_WORKERS = 2

app = typer.Typer(
    help="Train a cast of NPCs that are all good at a game and visibly different, as one ONNX file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigFile = Annotated[Path, typer.Argument(help="A YAML config; `duplex init` writes one.")]
Run = Annotated[Path, typer.Argument(help="The folder that `duplex train` wrote.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="Change one setting, as in cast.size=4.")]


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="A new folder; by default duplex-demo.")] = None,
    overrides: Overrides = None,
) -> None:
    """Train, export and draw four drivers in the built-in racer."""
    from duplex_sdk.demo import run_demo

    run_demo(out, overrides or ())


@app.command()
def init(path: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("cast.yaml")) -> None:
    """Write a commented config to start from."""
    if path.exists():
        raise ConfigError(f"{path} already exists. Give another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(files("duplex_sdk.config").joinpath("starter.yaml").read_bytes())
    print(f"Wrote {path}. Name your game in it, then try it with `duplex check`.")


@app.command()
def check(config: ConfigFile, overrides: Overrides = None) -> None:
    """Try the config and the game before training."""
    print(duplex_sdk.check(config, overrides=overrides or ()))


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    config: Annotated[
        Path | None, typer.Argument(help="A YAML config. With --from or --resume, by default that run's.")
    ] = None,
    overrides: Overrides = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on from the folder's checkpoint.")] = False,
    start_from: Annotated[Path | None, typer.Option("--from", help="Start warm, with this run's characters.")] = None,
) -> None:
    """Train a cast into a folder."""
    began = time.perf_counter()  # before the imports, which count against budget.minutes
    if config is None and (start_from or resume):
        config = (start_from or out) / "config.yaml"
    if config is None:
        raise ConfigError("Name a config, as in `duplex train cast.yaml --out RUN`. `duplex init` writes one.")
    with _lasting_imports():
        from duplex_sdk.envs.workers.pipes import spare_workers
        from duplex_sdk.system.processes import cores
    with spare_workers(SPARE_WORKERS if cores() > 1 else 0):
        with _lasting_imports():
            from duplex_sdk import api
        api.train(config, out, resume=resume, start_from=start_from, overrides=overrides or (), began=began)


@app.command()
def sweep(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(help="A folder for the runs.")],
    tries: Annotated[list[str], typer.Option("--try", help="Values to try, as in seed=0,1,2. May be repeated.")],
    overrides: Overrides = None,
    cluster: Annotated[str, typer.Option(help="A Ray cluster's address. By default Ray starts here.")] = "local",
) -> None:
    """Train every combination of some settings on Ray, and compare them. Exits with 1 if any failed."""
    from duplex_sdk.report.terminal import new_console, print_sweep

    trials = duplex_sdk.sweep(config, out, _lists("--try", tries), overrides=overrides or (), cluster=cluster)
    print_sweep(new_console(), [(trial.settings, trial.figures) for trial in trials])
    failed = [f"{trial.run.name}: {trial.error}" for trial in trials if trial.error]
    if failed:
        raise DuplexError("\n".join(failed))


@app.command()
def evaluate(
    run: Run,
    episodes: Annotated[
        int | None, typer.Option(help="How many each character plays. By default, enough to judge it.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON rather than a table.")] = False,
    context: Annotated[list[str] | None, typer.Option(help="Contexts to play, as in gravity=5,10,20.")] = None,
) -> None:
    """Play the cast on unseen seeds and give its figures."""
    from duplex_sdk.report.terminal import new_console, print_figures

    contexts = _lists("--context", context)
    with redirect_stdout(sys.stderr):  # whatever the game prints must not end up in the JSON
        figures = duplex_sdk.Cast.load(run).evaluate(episodes, contexts=contexts)
    if as_json:
        print(json.dumps(figures.model_dump(), indent=2))
    else:
        print_figures(new_console(), figures, run)


@app.command(hidden=True)
def measure(run: Run) -> None:
    """Play the characters that have no figures yet. The studio runs this beside itself."""
    duplex_sdk.Cast.load(run).measure()


@app.command()
def adapt(
    run: Run,
    config: Annotated[Path | None, typer.Argument(help="Another config, whose game is played instead.")] = None,
    name: Annotated[str | None, typer.Option(help="The new character's name. By default it is adapted.")] = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", help="Change the game, as in env.kwargs.x=2.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="Contexts to play, as in gravity=20.")] = None,
    opponent: Annotated[str | None, typer.Option(help="A bot to beat, as file.py:function.")] = None,
    reward: Annotated[str | None, typer.Option(help="Another reward to earn, as file.py:function.")] = None,
    trait: Annotated[list[str] | None, typer.Option(help="A trait's value to aim for, as in speed=3.")] = None,
    evaluations: Annotated[int, typer.Option(help="About how many personalities the search tries.")] = 100,
    episodes: Annotated[
        int | None, typer.Option(help="How many each personality plays. By default, 4 or more.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed for the search's own choices.")] = 0,
    keep: Annotated[bool, typer.Option("--keep", help="Save the winner even if it misses the aim.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON rather than words.")] = False,
) -> None:
    """Search for the personality that suits a changed game or aim, and save it as a character. Nothing is trained."""
    contexts = _lists("--context", context)
    traits = _pairs("--trait", trait)
    with redirect_stdout(sys.stderr):
        found = duplex_sdk.Cast.load(run).adapt(
            name,
            config=config,
            overrides=overrides or (),
            contexts=contexts,
            opponent=opponent,
            reward=reward,
            traits=traits,
            evaluations=evaluations,
            episodes=episodes,
            seed=seed,
            keep=keep,
        )
    if as_json:
        print(json.dumps(found.model_dump(), indent=2))
    elif found.saved:
        print(f"{found}\nSaved {found.name} in {run / 'characters.yaml'}. Export again to ship it.")
    else:
        print(f"{found}\nNothing was saved. To save this personality all the same, add --keep.")


@app.command()
def export(
    run: Run,
    out: Annotated[Path, typer.Option(help="FILE.onnx; the manifest FILE.json goes beside it.")],
    target: Annotated[str, typer.Option(help=f"What will run the model: {' or '.join(TARGETS)}.")] = DEFAULT_TARGET,
    bake: Annotated[str | None, typer.Option(help="The one character that the model is to play.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="With --bake, its context, as in gravity=10.")] = None,
) -> None:
    """Write and verify the ONNX model and its manifest."""
    from duplex_sdk.report.terminal import new_console, print_problems

    cast = duplex_sdk.Cast.load(run)
    cast.export(out, target, bake, _pairs("--context", context))
    times = " and ".join(f"{1000 * seconds:.3g} ms for {npcs:,}" for npcs, seconds in cast.latency().items())
    print(f"Wrote {out} ({out.stat().st_size / 1000:.0f} kB) and {out.with_suffix('.json')}.")
    print(f"On one core here, it decides in {times} NPCs.")
    if not (cast.shipped.calibrated or cast.shipped.diagnosis.hurried):
        later = "`duplex train --out RUN --resume --set cast.calibrate=true`"
        print_problems(new_console(), [f"Its dials, blends and difficulty are not calibrated. {later} does that."], run)
    print_problems(new_console(), cast.figures.problems, run)


@app.command()
def test(run: Run, expectations: Annotated[Path, typer.Argument(help="A YAML file of expectations.")]) -> None:
    """Check a designer's expectations on the export. Exits with 1 unless all of them hold."""
    verdicts = duplex_sdk.Cast.load(run).test(expectations)
    print(*verdicts, sep="\n")
    if any(verdict.outcome == "unsure" for verdict in verdicts):
        print(f"An unsure result is too close to call. Raise `episodes` in {expectations}, or loosen its bound.")
    raise typer.Exit(0 if all(verdict.outcome == "holds" for verdict in verdicts) else 1)


@app.command()
def report(run: Run, out: Annotated[Path | None, typer.Option(help="By default RUN/report.html.")] = None) -> None:
    """Write the cast report, one HTML file that needs no network."""
    print(f"Wrote {duplex_sdk.Cast.load(run).report(out)}.")


@app.command()
def studio(
    run: Run,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default any that is free.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Watch the cast play, and try its controls, on a page that only this computer can reach."""
    duplex_sdk.Cast.load(run).studio(port, browser)


@contextmanager
def _lasting_imports() -> Iterator[None]:
    """Keep the garbage collector from searching torch's many objects: as they load, in training, and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _lists(flag: str, options: list[str] | None) -> dict[str, list[str]]:
    return {name: [value.strip() for value in text.split(",")] for name, text in _pairs(flag, options).items()}


def _pairs(flag: str, options: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for option in options or ():
        name, equals, value = option.partition("=")
        if not equals or name.strip() in pairs:
            raise ConfigError(f"{flag}: expected name=value, with each name once; got {' '.join(options or ())}")
        pairs[name.strip()] = value.strip()
    return pairs


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a Windows code page may lack a trait's letters
    try:
        app(windows_expand_args=False)  # or a name such as cast[1].yaml is taken for a pattern
    except (DuplexError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
