"""CA certificates, in files or pasted into settings. OpenSSL is the judge, since clients load them with it."""

import re
import ssl
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509

from airflow_provider_omgov.addons.preflight.checklist import Finding, absent, failed, passed

MAX_BYTES = 8 * 2**20
_AGAIN = "store it again straight from the file, as with kubectl create secret generic NAME --from-file=ca.pem"
_RENEW = "get the current CA"
_MOUNT = 'mount its Secret there, in the pod template or with worker_pod(secrets={"NAME": "FOLDER"})'
_BEGIN = rb"(?m)^[^#\n]*?-----BEGIN (?:TRUSTED )?CERTIFICATE-----"
# OpenSSL passes over a flattened or indented certificate in silence, as long as the file has a good one too.
_FLATTENED = {
    _BEGIN + rb"[ \t]+[A-Za-z0-9+/]": "its line breaks became spaces",
    _BEGIN + rb"(\\r)?\\n": r"its line breaks are written out as \n",
    _BEGIN + rb"[A-Za-z0-9+/]": "its line breaks are gone",
    rb"(?m)^[ \t\"']+-----BEGIN CERT": "its lines are indented or quoted",
}
_UNREADABLE = {
    rb"\A\s*\Z": ("it is empty", _AGAIN),
    rb"\A\s*LS0tLS1CRUdJT": ("it is a PEM that is still base64-encoded", f"decode it once, or {_AGAIN}"),
    rb"\A\x30\x82": ("it is binary (DER or PKCS#12), not PEM", "convert it, as with openssl x509 -inform der"),
    rb"\A\xfe\xed\xfe\xed": ("it is a Java keystore, not PEM", "export the CA with keytool -exportcert -rfc"),
    rb"\A(\xff\xfe|\xfe\xff)": ("it is saved as UTF-16", "save it as ASCII"),
    rb"-----BEGIN CERT": ("a certificate in it is cut short or damaged", _AGAIN),
    rb"PRIVATE KEY-----": ("it holds a private key, and no certificate", "use the CA's certificate instead"),
    rb"": ("it holds no PEM certificate", _AGAIN),
}


def is_path(value: str) -> bool:
    """Whether the value can be a path. People paste a PEM there, which may hold a key and must not be shown."""
    return len(value) <= 255 and not re.search("-----BEGIN|LS0tLS1CRUdJT|\n", value)


def of_file(name: str) -> Finding:
    if not is_path(name):
        return failed("it is text where a file's path belongs", f"give a path, and {_MOUNT}")
    path = Path(name)
    try:
        if path.is_dir():
            return _of_folder(path)
        if not path.is_file():
            return failed("this worker has no such file", _MOUNT)
        if path.stat().st_size > MAX_BYTES:
            return failed(f"it is over {MAX_BYTES >> 20} MiB, which no CA bundle is", "name the CA's PEM file")
        return _judge(path.read_bytes(), path)
    except OSError as error:
        return failed(f"it cannot be read ({error.strerror})", "let the workers' user read it (defaultMode, fsGroup)")


def _of_folder(path: Path) -> Finding:
    """Judge a folder of certificates. OpenSSL reads only hashed names, and as in a bundle, some may have expired."""
    findings = {file.name: of_file(str(file)) for file in sorted(path.glob("[0-9a-f]" * 8 + ".[0-9]"))}
    if not findings:
        return failed("it is a folder", "name the PEM file in it; with subPath, check that the Secret has that key")
    good = sum(it.result == "passed" for it in findings.values())
    for name, finding in findings.items():
        if finding.result != "passed" and not (good and finding.fix == _RENEW):
            return failed(f"{name}: {finding.found}", finding.fix)
    return passed(f"{good} of {len(findings)} certificates valid, in a folder under OpenSSL's hashed names")


def of_text(text: str) -> Finding:
    if text.startswith("secret:") or set(text) == {"*"}:
        return absent("OpenMetadata does not show it to this token", "mount it, and name the file in ca_files")
    finding = _judge(text.encode(), None)
    return failed(finding.found, "upload the PEM as a file, or mount it") if finding.fix == _AGAIN else finding


def _judge(content: bytes, path: Path | None) -> Finding:
    for pattern, cause in _FLATTENED.items():
        if re.search(pattern, content):
            return failed(f"{cause}, so OpenSSL cannot read the certificate", _AGAIN)
    try:
        text = None if path else content.decode("ascii", "ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cafile=path, cadata=text)
        certificates = x509.load_pem_x509_certificates(content)
    except (ssl.SSLError, ValueError):
        return failed(*next(said for pattern, said in _UNREADABLE.items() if re.search(pattern, content)))
    now = datetime.now(timezone.utc)
    ends = [it.not_valid_after_utc for it in certificates if it.not_valid_before_utc <= now < it.not_valid_after_utc]
    if not ends:
        last = max(certificates, key=lambda it: it.not_valid_after_utc)
        period = f"{last.not_valid_before_utc:%Y-%m-%d} to {last.not_valid_after_utc:%Y-%m-%d}"
        return failed(f"no certificate in it is valid today (the latest runs from {period})", _RENEW)
    return passed(f"{len(ends)} of {len(certificates)} certificates valid, the first to end on {min(ends):%Y-%m-%d}")
