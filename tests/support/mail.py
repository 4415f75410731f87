"""A real SMTP server on loopback."""

import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self, port):
        self.received = []
        self.refused = {}
        """By address, the server's reply to it."""
        extra = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
        self.connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": port, "extra": extra}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return self.refused[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.received += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"

    @property
    def recipients(self):
        return sorted(address for address, _ in self.received)

    def to(self, address):
        [message] = [message for recipient, message in self.received if recipient == address]
        return message

    def html(self, address):
        return self.to(address).get_body(["html"]).get_content()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def smtp_server():
    mailbox = Mailbox(port := free_port())
    server = Controller(mailbox, hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
