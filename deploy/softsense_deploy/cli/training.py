"""The commands that work on plant files: inspect, train, compare and replay."""

from collections import Counter
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsense_agent.core.digits import significant
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.time import format_time, parse_duration
from softsense_deploy.cli.model_paths import (
    find_targets,
    for_target,
    paths_for,
    refuse_other_target,
)
from softsense_deploy.cli.options import DURATION, INPUT_FILE, OUTPUT_FILE, check_output
from softsense_deploy.cli.reading_options import reading_options
from softsense_deploy.cli.sectioned_help import SectionedCommand
from softsense_deploy.cli.training_options import (
    NAMES,
    parallel_options,
    report_options,
    report_path,
    training_options,
)

if TYPE_CHECKING:
    from softsense_trainer.core.parallel import Workers
    from softsense_trainer.evaluation.ranking import Comparison
    from softsense_trainer.evaluation.replay import Replayed
    from softsense_trainer.methods.options import TrainOptions
    from softsense_trainer.reading import ReadOptions, Table


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--out", type=OUTPUT_FILE, help="Write the tidy table here, as CSV.")
@click.option(
    "--all", "in_full", is_flag=True, help="Also show how each file was read, and every row."
)
@reading_options
def inspect(
    files: tuple[Path, ...], out: Path | None, in_full: bool, reading: "ReadOptions"
) -> None:
    """Show how plant files are understood: times, columns, and all that was set aside.

    FILES are historian exports and lab sheets, as text or workbooks. They are joined on time.
    """
    import pandas as pd

    from softsense_trainer.reading import read_table, write_csv
    from softsense_trainer.reading.description import describe

    if out:
        check_output(out, files)
    table = read_table(files, reading)
    if out:
        reported = [] if table.reported is None else [table.reported.reindex(table.frame.index)]
        frame = pd.concat([table.frame, *reported], axis="columns")
        write_csv(frame, out, zoned=table.zoned)
    click.echo("\n".join(describe(table, in_full)))
    if out:
        click.echo(f"\nWrote {out}")


@click.command(cls=SectionedCommand)
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--target",
    "targets",
    required=True,
    multiple=True,
    metavar="A,B",
    help="The column to estimate. Several give a model each.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="The model file to write (.onnx). For several targets, a folder or '{target}.onnx'.",
)
@click.option("--replace", "replacing", is_flag=True, help="Replace a model of another target.")
@click.option("--method", default="auto", metavar="NAME", help="auto, or a paper's, as pso-bp.")
@click.option("--ahead", multiple=True, metavar="2h,6h", help="Also forecast this far ahead.")
@click.option("--limit", type=float, help="Show how well exceedances of this are foreseen.")
@click.option("--low-limit", type=float, help="The same for a lower limit.")
@report_options("beside the model, as NAME.report.html")
@training_options
@reading_options
def train(
    files: tuple[Path, ...],
    targets: tuple[str, ...],
    out: Path,
    replacing: bool,
    method: str,
    ahead: tuple[str, ...],
    limit: float | None,
    low_limit: float | None,
    report: Path | None,
    no_report: bool,
    options: "TrainOptions",
    reading: "ReadOptions",
) -> None:
    """Fit a model to a plant's history, and score it on rows that it has not seen.

    Whatever the verdict, the model is written, and the verdict stays with it.
    """
    from msgspec.structs import replace

    from softsense_agent.sensor.history_file import history_path
    from softsense_trainer.reading import read_table
    from softsense_trainer.report.page import report_beside

    horizons = tuple(parse_duration(each) for given in ahead for each in given.split(","))
    options = replace(options, method=method, ahead=horizons, limit=limit, low_limit=low_limit)
    table = read_table(files, reading)
    names = find_targets(targets, table)
    models = paths_for(names, out, ".onnx", "--out")
    reports = paths_for(names, report, ".report.html", "--report") if report else []
    jobs = []
    for target, model, given in zip_longest(names, models, reports):
        check_output(model, files)
        check_output(history_path(model), files)
        if not replacing:
            refuse_other_target(model, target)
        jobs.append(
            (target, model, report_path(given, no_report, report_beside(model), files, model))
        )
    if changes := table.notes.summary():
        click.echo("\n  ".join(["Set aside or assumed in reading:", *changes]) + "\n")

    failed = []
    for target, model, page in jobs:
        own = for_target(options, target, names, table)
        if len(jobs) > 1:
            click.secho(f"\n{target}", bold=True, underline=True)
        try:
            _train(table, own, model, page)
        except SoftsenseError as error:
            if len(jobs) == 1:
                raise
            click.echo(f"Error: {error}", err=True)
            failed.append(target)
    if failed:
        raise SoftsenseError(f"no model was written for {', '.join(failed)}.")


def _train(table: "Table", options: "TrainOptions", out: Path, report: Path | None) -> None:
    from softsense_agent.sensor.model import identify
    from softsense_deploy.terminal import print_table, show_progress
    from softsense_trainer.evaluation import training
    from softsense_trainer.report import training_report, write_report
    from softsense_trainer.report import training_summary as summary
    from softsense_trainer.report.foresight import foresight_tables
    from softsense_trainer.report.page import remove_stale_report

    with show_progress() as progress:
        trained = training.train(table, options, progress)
    trained.export(out)
    remove_stale_report(out, identify(trained.data))
    if report:
        write_report(training_report(trained, table), report)

    click.secho(summary.verdict(trained), bold=True, fg=None if trained.beats_lab else "yellow")
    for line in summary.caveats(trained):
        click.secho(f"! {line}", fg="yellow")
    notes = [*summary.other_notes(trained), *summary.outlier_lines(trained)]
    for line in [*summary.facts(trained), *notes]:
        click.echo(f"  {line}")
    title = f"\n{trained.history.label} on unseen rows"
    print_table(title, summary.SCORE_COLUMNS, summary.score_rows(trained))
    for each in foresight_tables(trained.foresight):
        print_table(*each)
    title = f"Wrote {out}. It needs these live signals:"
    print_table(title, summary.INPUT_COLUMNS, summary.input_rows(trained))
    if report:
        click.echo(f"The report is in {report}.")


REPORT = Path("comparison.html")


@click.command(cls=SectionedCommand)
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--target", required=True, metavar="COL", help="The column to estimate.")
@click.option("--methods", **NAMES, help="Methods, or all. Default: auto and the five papers'.")
@click.option("--seeds", type=int, metavar="N", help="Seeds to try, from --seed up. Default: 3.")
@click.option("--folds", type=int, metavar="N", help="Periods to score. Default: 3.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option("--csv", type=OUTPUT_FILE, help="Write each fit's scores to this file.")
@report_options(str(REPORT))
@parallel_options
@training_options
@reading_options
def compare(
    files: tuple[Path, ...],
    methods: tuple[str, ...],
    seeds: int | None,
    folds: int | None,
    as_json: bool,
    csv: Path | None,
    report: Path | None,
    no_report: bool,
    workers: "Workers",
    options: "TrainOptions",
    reading: "ReadOptions",
) -> None:
    """Score several methods over several seeds on the same time-ordered folds."""
    import json

    from softsense_deploy.terminal import show_progress
    from softsense_trainer.evaluation.comparison import Plan
    from softsense_trainer.evaluation.comparison import compare as run_comparison
    from softsense_trainer.reading import read_table, write_csv
    from softsense_trainer.report import comparison_records as records
    from softsense_trainer.report import comparison_report, write_report

    if csv:
        check_output(csv, files)
    report = report_path(report, no_report, REPORT, files, csv)
    plan = Plan(methods or Plan.methods, Plan.seeds if seeds is None else seeds, folds)
    table = read_table(files, reading)
    with show_progress() as progress:
        comparison = run_comparison(table, options, plan, workers, progress)
    # Files first, as a closed pipe ends the command.
    if csv:
        write_csv(records.run_frame(comparison), csv)
    if report:
        write_report(comparison_report(comparison, table), report)

    if as_json:
        click.echo(json.dumps(records.document(comparison), indent=2))
    else:
        _print(comparison, table)
    if report:
        click.echo(f"The report is in {report}.", err=as_json)


def _print(comparison: "Comparison", table: "Table") -> None:
    from softsense_deploy.terminal import print_table
    from softsense_trainer.report import comparison_summary as summary
    from softsense_trainer.report.training_summary import SCORE_COLUMNS

    colour = None if comparison.beats_lab else "yellow"
    click.secho(summary.verdict(comparison), bold=True, fg=colour)
    lines = [*summary.caveats(comparison), *summary.facts(comparison)]
    for line in [*lines, *table.notes.summary(), *comparison.notes]:
        click.echo(f"  {line}")
    title = f"\n{comparison.history.label} in service, corrected by lab results"
    print_table(title, SCORE_COLUMNS, summary.service_rows(comparison))
    title = "Frozen, as the papers use them: no lab correction"
    print_table(title, SCORE_COLUMNS, summary.frozen_rows(comparison))
    print_table("Interval and cost", summary.COST_COLUMNS, summary.cost_rows(comparison))


_LISTED_RESULTS = 10
_LISTED_REASONS = 5


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT_FILE)
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--lab", type=INPUT_FILE, help="Lab results: time, reported and the target.")
@click.option("--out", required=True, type=OUTPUT_FILE, help="The CSV of estimates to write.")
@click.option("--reference", type=INPUT_FILE, help="An analyzer's readings: time and the target.")
@click.option("--forecasts", type=OUTPUT_FILE, help="The CSV of forecasts to write.")
@click.option("--ramp", type=DURATION, default=0.0, help="Spread each lab result's step over this.")
@click.option("--reasons", is_flag=True, help="Add a column that says why a row is not good.")
@reading_options
def replay(
    model_file: Path,
    files: tuple[Path, ...],
    lab: Path | None,
    out: Path,
    reference: Path | None,
    forecasts: Path | None,
    ramp: float,
    reasons: bool,
    reading: "ReadOptions",
) -> None:
    """Run a model over files, as the agent would have live: no row sees its future."""
    from softsense_agent.sensor import load_model
    from softsense_trainer.evaluation.replay import read_and_replay
    from softsense_trainer.reading import read_table, write_csv

    sources = [each for each in (model_file, *files, lab, reference) if each]
    check_output(out, sources)
    if forecasts:
        check_output(forecasts, sources)
        if forecasts.resolve() == out.resolve():
            raise SoftsenseError("--forecasts and --out must be different files.")
    model = load_model(model_file)
    if forecasts and not model.manifest.forecasts:
        raise SoftsenseError(f"{model_file} makes no forecasts. Train it with --ahead.")
    replayed = read_and_replay(model, partial(read_table, files), lab, reading, ramp, reference)
    estimates = replayed.estimates if reasons else replayed.estimates.drop(columns="reasons")
    write_csv(estimates, out, zoned=replayed.zoned)
    if forecasts and replayed.forecasts is not None:
        write_csv(replayed.forecasts, forecasts, zoned=replayed.zoned)
    for line in [*replayed.notes, *_outcome(replayed)]:
        click.echo(line)
    click.echo(f"Wrote {len(estimates):,} estimates to {out}.")


def _outcome(replayed: "Replayed") -> list[str]:
    from softsense_agent.sensor import LabOutcome

    qualities = replayed.estimates["quality"].value_counts(normalize=True)
    lines = ["Quality: " + ", ".join(f"{share:.1%} {name}" for name, share in qualities.items())]
    reasons = Counter(replayed.estimates["reasons"].tolist())
    del reasons[""]
    lines += [f"  {why}: {n:,} of the rows" for why, n in reasons.most_common(_LISTED_REASONS)]
    if outcomes := Counter(answer.outcome for _, answer in replayed.answers):
        lines.append("Lab results: " + ", ".join(f"{n} {name}" for name, n in outcomes.items()))
    else:
        lines.append("No lab result corrected these estimates (--lab).")
    lines += [
        f"  {format_time(result.time)[:16]} {answer.outcome}: {answer.detail}."
        for result, answer in replayed.answers
        if answer.outcome in (LabOutcome.HELD, LabOutcome.REFUSED)
    ][:_LISTED_RESULTS]
    if "analyzer" in replayed.estimates:
        healths = replayed.estimates["analyzer"].value_counts(normalize=True)
        lines.append("Analyzer: " + ", ".join(f"{n:.1%} {name}" for name, n in healths.items()))
    if (score := replayed.score).rmse is not None and score.hold_rmse is not None:
        drifted = " The plant has drifted: retrain." if score.drift else ""
        lines.append(
            f"RMSE on the last {score.lab_results} new results: {significant(score.rmse)}; "
            f"holding the last lab value: {significant(score.hold_rmse)}.{drifted}"
        )
    return lines
