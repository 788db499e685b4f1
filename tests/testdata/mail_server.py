"""Runs aiosmtpd on the inherited socket 3, demanding STARTTLS and a login.

Arguments: a PEM file with the certificate and key, the password of "bot", and a
Maildir. The envelope is stored in the headers X-MailFrom and X-RcptTo.
"""
import asyncio
import socket
import ssl
import sys

from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP, AuthResult

pem, password, maildir = sys.argv[1:]
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain(pem)
mailbox = Mailbox(maildir)


def log_in(server, session, envelope, mechanism, given):
    return AuthResult(success=given == (b"bot", password.encode()), handled=False)


def session():
    return SMTP(mailbox, hostname="localhost", tls_context=tls, require_starttls=True, authenticator=log_in, auth_required=True)


async def main():
    server = await asyncio.get_running_loop().create_server(session, sock=socket.socket(fileno=3))
    await server.serve_forever()


asyncio.run(main())
