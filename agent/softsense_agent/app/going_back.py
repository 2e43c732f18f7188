"""Run by an installer of any version, before it puts an older release in this one's place:

    python -m softsense_agent.app.going_back CONFIGURATION JOURNAL_FORMAT

It prints what the user should know.
"""

import sqlite3
import sys
from pathlib import Path

from softsense_agent.app.loading import load_config
from softsense_agent.app.state_folder import claimed
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.journal.database import UnusableError
from softsense_agent.journal.recent import FILE_NAME as RECENT
from softsense_agent.journal.reversion import revert
from softsense_agent.journal.writer import FILE_NAME, Journal


def revert_journal(configuration: Path, version: int) -> None:
    config = load_config(configuration)
    journal, recent = config.state_dir / FILE_NAME, config.state_dir / RECENT
    if not journal.exists():
        return
    with claimed(journal.parent):
        try:
            if recent.exists():  # the agent was killed, so its last cycles are not in the journal
                Journal(config.state_dir, config.journal, delivering=bool(config.mqtt)).close()
            if recent.exists():
                raise UnusableError(f"the cycles in {recent} cannot be written to it")
            copy = revert(journal, version)
        except (sqlite3.Error, OSError, UnusableError, *UNDECODABLE) as error:
            raise SoftsenseError(f"{journal}: {error}.") from None
    if copy:
        print(
            "The older release has no place for forecasts, chances, best values and daily "
            f"figures. Those recorded so far are kept in {copy}."
        )


if __name__ == "__main__":
    try:
        revert_journal(Path(sys.argv[1]), int(sys.argv[2]))
    except SoftsenseError as fault:
        sys.exit(str(fault))
