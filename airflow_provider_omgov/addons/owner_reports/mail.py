"""Mail through Airflow's SMTP provider."""

from contextlib import ExitStack
from email.header import Header
from smtplib import SMTPAuthenticationError, SMTPRecipientsRefused, SMTPResponseException
from threading import Lock

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.hooks.base import read_connection


class Mailer:
    """Sends one mail at a time, since servers limit a client's connections."""

    def __init__(self, conn_id: str) -> None:
        self._conn_id = conn_id
        self._lock = Lock()
        self._unreachable: OmgovError | None = None

    def check(self) -> None:
        """Refuse a connection with no sender, which a dry run can tell without calling the server."""
        if not read_connection(self._conn_id).extra_dejson.get("from_email"):
            raise ConfigurationError(f'The connection "{self._conn_id}" has no sender; set its from_email extra.')

    def send(self, address: str, subject: str, html: str) -> None:
        from airflow.providers.smtp.hooks.smtp import SmtpHook

        with self._lock, ExitStack() as stack:
            if self._unreachable:  # or each mail would wait for its own time-out
                raise self._unreachable
            try:
                hook = stack.enter_context(SmtpHook(self._conn_id))
            except Exception as error:
                kind = ConfigurationError if isinstance(error, SMTPAuthenticationError) else OmgovError
                self._unreachable = kind(
                    f'no session with the server of connection "{self._conn_id}" ({type(error).__name__}); '
                    "check its host, port, login, disable_ssl and disable_tls"
                )
                raise self._unreachable from None
            try:
                # Always encoded, so that a name which looks like an encoded word stays as it is.
                hook.send_email_smtp(to=[address], subject=Header(subject, "utf-8").encode(), html_content=html)
            except SMTPRecipientsRefused as error:
                raise _refusal("the address", error.recipients[address][0]) from None
            except SMTPResponseException as error:
                raise _refusal("the mail", error.smtp_code) from None
            except OSError as error:
                raise OmgovError(f"the mail server broke off ({type(error).__name__}); run again") from None


def _refusal(what: str, code: int) -> OmgovError:
    if code >= 500:
        return ConfigurationError(f"the mail server refused {what} with {code}; its log says why")
    return OmgovError(f"the mail server put off {what} with {code}; run again")
