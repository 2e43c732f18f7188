"""The command reference: `python docs/make_commands.py > docs/commands.md`."""

from collections import Counter

import click

from softsense_deploy.cli import COMMANDS, main

_SHARED_BY = 3

_INTRODUCTION = """\
# Commands

`softsense COMMAND --help` prints the same. Durations are written as `10s`, `5min`, `12h` or `1d`.
A command exits with 0 on success, 1 on an error, and 2 for wrong flags. `inspect`, `train`,
`compare`, `replay`, `simulate`, `pull` and `retrain` need the `[trainer]` extra.
"""


def reference() -> str:
    root = click.Context(main, info_name="softsense")
    contexts = {
        name: click.Context(command, root, name)
        for name in COMMANDS
        if (command := main.get_command(root, name))
    }
    flags = {name: _flags(context) for name, context in contexts.items()}
    uses = Counter(flag for each in flags.values() for flag in each)
    parts = [_INTRODUCTION]
    for name, context in contexts.items():
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        parts.append(f"## {name}\n\n`{usage}`\n\n{context.command.get_short_help_str(400)}\n")
        parts += _table([flag for flag in flags[name] if uses[flag] < _SHARED_BY])
        if shared := [flag[0].split()[0] for flag in flags[name] if uses[flag] >= _SHARED_BY]:
            parts.append(f"[Also](#shared-flags): `{'`, `'.join(shared)}`.\n")
    parts.append("## Shared flags\n")
    parts += _table([flag for flag, count in uses.items() if count >= _SHARED_BY])
    return "\n".join(parts)


def _flags(context: click.Context) -> list[tuple[str, str]]:
    options = (each for each in context.command.params if isinstance(each, click.Option))
    return [record for each in options if (record := each.get_help_record(context))]


def _table(flags: list[tuple[str, str]]) -> list[str]:
    rows = [(f"`{flag}`", " ".join(meaning.split())) for flag, meaning in flags]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows]
    return ["| flag | meaning |\n|---|---|\n" + "".join(lines)] if lines else []


if __name__ == "__main__":
    print(reference(), end="")
