"""The page's own certificate, which is made at the first start and then kept."""

import hashlib
import logging
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.outputs.web.settings import server_context

log = logging.getLogger(__name__)

# The key and the certificate share a file, so that no power cut can part them.
PRIVATE_FILE = Path("web-private/key.pem")
PUBLIC_FILE = Path("web-certificate.pem")
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("make_certificate.py"))]
_PATIENCE = 60.0


def own_certificate(state_dir: Path, names: Sequence[str]) -> tuple[ssl.SSLContext, str | None]:
    """Return the context to serve with, and the problem if the certificate cannot be kept."""
    private = state_dir / PRIVATE_FILE
    heading = f"For {' '.join(names)}\n".encode()
    with suppress(OSError, ValueError):  # missing or damaged
        if (pem := private.read_bytes()).startswith(heading):
            return _loaded(private, pem, state_dir), None
    pem = heading + _make(names)
    try:
        private.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(private, pem)
    except OSError as error:
        return _unkept(pem), (
            f"its certificate cannot be kept in {state_dir} ({error.strerror}), "
            "so browsers will see another after a restart"
        )
    return _loaded(private, pem, state_dir), None


def _make(names: Sequence[str]) -> bytes:
    try:
        done = subprocess.run([*_COMMAND, *names], capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    else:
        if done.returncode == 0:
            return done.stdout
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise SoftsenseError(
        f"cannot make a certificate for the page: {cause}. Give [web] a cert_file."
    )


def _unkept(pem: bytes) -> ssl.SSLContext:
    """The ssl module reads keys only from files. /dev/shm has room when the card has none."""
    memory = Path("/dev/shm")
    try:
        with tempfile.TemporaryDirectory(dir=memory if memory.is_dir() else None) as folder:
            (private := Path(folder, PRIVATE_FILE.name)).write_bytes(pem)
            return _loaded(private, pem, Path(folder))
    except OSError as error:
        raise SoftsenseError(f"cannot store a certificate for the page: {error}.") from None


def _loaded(private: Path, pem: bytes, folder: Path) -> ssl.SSLContext:
    """Load the key, and put the certificate alone where it can be copied from."""
    context = server_context(private)
    certificate, public = pem[pem.index(ssl.PEM_HEADER.encode()) :], folder / PUBLIC_FILE
    with suppress(OSError):  # the page is served all the same
        if not public.exists() or public.read_bytes() != certificate:
            write_atomically(public, certificate)
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.decode())).digest()
    log.info("The page's certificate has the SHA-256 fingerprint %s", digest.hex(":").upper())
    return context
