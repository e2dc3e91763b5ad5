"""Encrypting what a coordinator and a worker say to each other, so that Temporal's history holds none of it in clear.

Each end makes a key pair for one dispatch and keeps the private half in memory alone. Only the public halves travel,
so there is no key to set up, and none with which the history could be read later.
"""

import os

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NONCE_BYTES = 12


class KeyPair:
    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw().hex()

    def cipher_with(self, their_public: str) -> "Cipher":
        """The other end gets the same cipher from its pair and this one's `public`."""
        shared = self._private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(their_public)))
        both = " ".join(sorted([self.public, their_public]))
        return Cipher(HKDF(SHA256(), 32, salt=None, info=f"tdr {both}".encode()).derive(shared))


class Cipher:
    """`label` says which piece it is and which way it goes, so that none can be passed off as another."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def encrypt(self, data: bytes, label: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, data, label.encode())

    def decrypt(self, encrypted: bytes, label: str) -> bytes:
        """Raises InvalidTag if it was altered, or encrypted with another key or label."""
        return self._aes.decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], label.encode())
