"""`softsense inspect`: show how plant files are understood."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsense_deploy.options import INPUT_FILE, OUTPUT_FILE, check_output
from softsense_deploy.reading_options import reading_options

if TYPE_CHECKING:
    from softsense_trainer.reading import ReadOptions


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--out", type=OUTPUT_FILE, help="Write the tidy table here, as CSV.")
@click.option("--all", "every_place", is_flag=True, help="List every row that a note is about.")
@reading_options
def command(
    files: tuple[Path, ...], out: Path | None, every_place: bool, reading: "ReadOptions"
) -> None:
    """Show how plant files are understood: times, columns, and all that was set aside.

    FILES are historian exports and lab sheets, as text or workbooks. They are joined on time.
    """
    from softsense_trainer.reading import read_table, write_csv
    from softsense_trainer.reading.description import describe

    if out:
        check_output(out, files)
    table = read_table(files, reading)
    if out:
        frame = (
            table.frame if table.reported is None else table.frame.assign(reported=table.reported)
        )
        write_csv(frame, out, zoned=table.zoned)
    click.echo("\n".join(describe(table, every_place)))
    if out:
        click.echo(f"\nWrote {out}")
