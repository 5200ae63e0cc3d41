"""A client's side of HTTP and HTTPS: pairing, the list of apps, and launching."""

import datetime
import http.client
import itertools
import os
import ssl
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness import TIMEOUT, wait_until

from . import wire
from .player import Player

PEM = serialization.Encoding.PEM
SIGNING = padding.PKCS1v15(), hashes.SHA256()
HTTPS = -5
PINS = itertools.count(5000)


def make_certificate(key, signer=None, years=(2020, 2040)):
    """All clients' have the same subject."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "NVIDIA GameStream Client")])
    start, end = (datetime.datetime(year, 1, 1) for year in years)
    return x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start,
                                   end).sign(signer or key, hashes.SHA256())


class Device:
    """Has a certificate, and talks to the host at `address`, which is a host and a port. Its
    connections come from `source`."""

    def __init__(self, address, folder, source="", key=None, certificate=None):
        self.address, self.source = address, source
        self.key = key or rsa.generate_private_key(65537, 2048)
        self.certificate = certificate or make_certificate(self.key)
        self.host_certificate = None
        path = folder / f"device-{self.certificate.serial_number}.pem"
        path.write_bytes(self.certificate.public_bytes(PEM) + self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        self.tls.load_cert_chain(path)

    def fetch(self, path, secure=True, **query):
        """The body. Once it has paired, the host must show the same certificate."""
        host, port = self.address
        options = {"timeout": TIMEOUT, "source_address": (self.source, 0) if self.source else None}
        connection = (http.client.HTTPSConnection(host, port + HTTPS, context=self.tls, **options)
                      if secure else http.client.HTTPConnection(host, port, **options))
        try:
            connection.request("GET", f"{path}?" + urllib.parse.urlencode(
                {"uniqueid": "0123456789ABCDEF", **query}))
            if secure and self.host_certificate:
                shown = x509.load_der_x509_certificate(connection.sock.getpeercert(True))
                assert shown == self.host_certificate
            response = connection.getresponse()
            assert response.status == 200
            return response.read()
        finally:
            connection.close()

    def ask(self, path, secure=True, **query):
        """The reply's attributes and elements, by their names."""
        root = ElementTree.fromstring(self.fetch(path, secure, **query))
        return {**root.attrib, **{each.tag: each.text for each in root}}

    def is_paired(self):
        return self.ask("/serverinfo").get("PairStatus") == "1"

    def pair(self, daemon, *options, pin=None, typed=None):
        """As a user does it. Returns the CompletedProcess of `punktd pair`."""
        pin = pin or str(next(PINS))
        with ThreadPoolExecutor() as threads:
            attempt = threads.submit(Pairing(self, pin).run)
            wait_until(lambda: daemon.status()["moonlight"]["pairing"]["waiting"], "the request")
            result = daemon.command("pair", typed or pin, *options)
            assert attempt.result() == (result.returncode == 0), result.stderr
        return result

    def apps(self):
        """{title: id}"""
        return {app.findtext("AppTitle"): app.findtext("ID")
                for app in ElementTree.fromstring(self.fetch("/applist"))}

    def launch(self, app="Desktop", key=None, **query):
        """The reply and the key. With no app, it resumes."""
        key = key or wire.Key(os.urandom(16), -2)  # whose sum with a sequence number wraps
        query = {"rikey": key.key.hex(), "rikeyid": key.id, "corever": 1, **query}
        if app:
            return self.ask("/launch", appid=self.apps()[app], **query), key
        return self.ask("/resume", **query), key

    def play(self, app="Desktop", key=None, **options):
        """A Player that has started, and is to be closed."""
        reply, key = self.launch(app, key)
        assert reply.get("gamesession" if app else "resume") == "1", reply
        return Player(reply["sessionUrl0"], key, **options).start()


class Pairing:
    """One attempt. Each step returns whether the host goes on."""

    def __init__(self, device, pin):
        self._device = device
        self.salt, self.challenge, self.secret = (os.urandom(16) for _ in range(3))
        self._cipher = wire.pin_cipher(self.salt, pin)
        self.host_certificate, self.host_hash, self.host_challenge = None, bytes(32), bytes(16)
        self.is_pin_right = False

    def ask(self, **query):
        reply = self._device.ask("/pair", secure=False, devicename="roth", updateState=1, **query)
        return reply if reply["paired"] == "1" else None

    def apply(self):
        """Returns once the user has given a PIN."""
        reply = self.ask(phrase="getservercert", salt=self.salt.hex(),
                         clientcert=self._device.certificate.public_bytes(PEM).hex())
        if reply:
            self.host_certificate = x509.load_pem_x509_certificate(
                bytes.fromhex(reply["plaincert"]))
        return bool(reply)

    def send_challenge(self):
        reply = self.ask(clientchallenge=self._cipher.encryptor().update(self.challenge).hex())
        if reply:
            answer = self._cipher.decryptor().update(bytes.fromhex(reply["challengeresponse"]))
            self.host_hash, self.host_challenge = answer[:32], answer[32:]
        return bool(reply)

    def commit(self):
        answer = wire.pairing_hash(self.host_challenge, self._device.certificate, self.secret)
        reply = self.ask(serverchallengeresp=self._cipher.encryptor().update(answer).hex())
        if reply:
            proof = bytes.fromhex(reply["pairingsecret"])
            self.host_certificate.public_key().verify(proof[16:], proof[:16], *SIGNING)
            self.is_pin_right = self.host_hash == wire.pairing_hash(
                self.challenge, self.host_certificate, proof[:16])
        return bool(reply)

    def reveal(self, signer=None):
        signature = (signer or self._device.key).sign(self.secret, *SIGNING)
        return bool(self.ask(clientpairingsecret=(self.secret + signature).hex()))

    def run(self):
        if self.apply() and self.send_challenge() and self.commit() and self.is_pin_right:
            self._device.host_certificate = self.host_certificate
            return self.reveal() and self._device.ask(
                "/pair", phrase="pairchallenge")["paired"] == "1"
        self._device.ask("/unpair", secure=False)
        return False
