"""The `__main__.py` of a bundle: run the installer that is packed inside it.

Like `platforms`, it must get as far as the refusal on any Python from 3.7.
"""

import importlib
import sys
import tempfile
import zipfile
from pathlib import Path


def main() -> None:
    importlib.import_module("platforms").require_fit()
    path = Path(__file__).absolute().parent
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as bundle:
                for name in bundle.namelist():
                    if name.startswith(("wheels/softsense-", "wheels/click-")):
                        zipfile.ZipFile(bundle.extract(name, folder)).extractall(folder)
        except zipfile.BadZipFile as error:
            sys.exit(f"{path} is damaged ({error}). Copy it again.")
        sys.path.insert(0, folder)
        from softsense_deploy.cli import main as softsense

        softsense(["install", str(path), *sys.argv[1:]], prog_name="softsense")


if __name__ == "__main__":
    main()
