"""The certificate by which a server knows the agent: the user's own, or one made at first use."""

import os
import socket
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.errors import SoftsenseError

_DER, _PEM = serialization.Encoding.DER, serialization.Encoding.PEM
_PKCS8 = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
# Fixed dates, as the clock of a PLC or of a box with no battery may be years out.
_VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(2049, 12, 31, tzinfo=UTC)


class Identity(NamedTuple):
    path: Path  # the file to give to the server's administrator
    certificate: bytes  # DER, like the key
    key: bytes
    uri: str


def load_identity(cert_file: Path, key_file: Path) -> Identity:
    try:
        shown, secret = cert_file.read_bytes(), key_file.read_bytes()
        is_pem = b"-----BEGIN" in shown
        certificate = (
            x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate
        )(shown)
        if b"-----BEGIN" in secret:
            key = serialization.load_pem_private_key(secret, None)
        else:
            key = serialization.load_der_private_key(secret, None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        if not isinstance(key, rsa.RSAPrivateKey) or key.public_key() != certificate.public_key():
            raise ValueError
    except OSError as error:
        raise SoftsenseError(f"cannot read {error.filename}: {error.strerror}.") from None
    except (ValueError, TypeError, IndexError, x509.ExtensionNotFound):
        raise SoftsenseError(
            f"cannot use {cert_file}. It needs a URI among its alternative names, and its own "
            "RSA key with no passphrase."
        ) from None
    return Identity(
        cert_file, certificate.public_bytes(_DER), key.private_bytes(_DER, *_PKCS8), uri
    )


def own_identity(state_dir: Path, agent: str) -> Identity:
    """One file holds the key and its certificate, so that no crash can leave half a pair."""
    folder = state_dir / "opcua"
    private, public = folder / "client.key", folder / "client.der"
    try:
        if not private.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder) as file:  # readable by its owner only
                file.write(_make(agent))
                file.flush()
                os.fsync(file.fileno())
                with suppress(FileExistsError):  # another link, or `probe`, was first
                    os.link(file.name, private)
            _hand_over(state_dir, folder, private)
        identity = load_identity(private, private)._replace(path=public)
        if not public.exists() or public.read_bytes() != identity.certificate:
            write_atomically(public, identity.certificate)
    except OSError as error:
        raise SoftsenseError(f"cannot keep a certificate in {folder}: {error.strerror}.") from None
    except SoftsenseError as error:
        raise SoftsenseError(
            f"{error} If it is damaged, delete it, and have the server trust the new {public.name}."
        ) from None
    return identity


def _hand_over(state_dir: Path, *paths: Path) -> None:
    """The service must be able to read what `sudo softsense probe` has made."""
    if os.name == "posix" and os.geteuid() == 0:
        owner = state_dir.stat()
        for path in paths:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _make(agent: str) -> bytes:
    """With the extensions that OPC 10000-6, 6.2.2 asks of a self-signed application."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    host = socket.gethostname().encode("ascii", "ignore").decode() or "localhost"
    label = f"softsense {agent}".encode()[:64].decode(errors="ignore")
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, label),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "softsense"),
        ]
    )
    uri = x509.UniformResourceIdentifier(f"urn:{host}:softsense")
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_cert_sign=True,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *_VALID)
        .add_extension(x509.SubjectAlternativeName([uri, x509.DNSName(host)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(_PEM) + key.private_bytes(_PEM, *_PKCS8)
