"""Idempotency-Key on creating calls. An answer can hold a new token, so it is kept sealed with the caller's own."""

import hashlib
import os
from datetime import datetime, timedelta
from typing import Any

import orjson
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from api.models import StoredAnswer
from core.errors import Conflict
from dispatch_queue.retention import delete_in_batches

KEEP = timedelta(hours=24)
_NONCE = 12


class Key:
    """Use it inside the change, whose lock keeps two calls with one key apart."""

    def __init__(self, token: str, key: str, request: Any) -> None:
        secret = hashlib.sha256(orjson.dumps(["receipt", token, key])).digest()
        self._id, self._cipher = hashlib.sha256(secret).hexdigest(), AESGCM(secret)
        self._digest = hashlib.sha256(secret + orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest()

    def earlier_answer(self) -> Any:
        if not (earlier := StoredAnswer.objects.filter(id=self._id).first()):
            return None
        if earlier.request_digest != self._digest:
            raise Conflict("idempotency_key_reused", "This Idempotency-Key was used for another request.")
        sealed = bytes(earlier.answer)
        return orjson.loads(self._cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], None))

    def store(self, answer: Any) -> None:
        nonce = os.urandom(_NONCE)
        sealed = nonce + self._cipher.encrypt(nonce, orjson.dumps(answer, option=orjson.OPT_UTC_Z), None)
        StoredAnswer.objects.create(id=self._id, request_digest=self._digest, answer=sealed)


def trim(now: datetime, **_: Any) -> None:
    delete_in_batches(StoredAnswer.objects.filter(created_at__lt=now - KEEP))
