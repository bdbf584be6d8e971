"""Idempotency-Key on creating calls. An answer can hold a new token, so it is kept sealed with the caller's own."""

import hashlib
import os
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import orjson
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from api.models import StoredAnswer
from core.errors import Conflict
from dispatch_queue.retention import delete_in_batches

KEEP = timedelta(hours=24)
_NONCE = 12


def once(token: str, key: str, request: Any, create: Callable[[], Any]) -> Any:
    """Call it inside the change, whose lock keeps two calls with one key apart."""
    secret = hashlib.sha256(orjson.dumps(["receipt", token, key])).digest()
    stored_id, cipher = hashlib.sha256(secret).hexdigest(), AESGCM(secret)
    digest = hashlib.sha256(secret + orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest()
    if earlier := StoredAnswer.objects.filter(id=stored_id).first():
        if earlier.request_digest != digest:
            raise Conflict("idempotency_key_reused", "This Idempotency-Key was used for another request.")
        sealed = bytes(earlier.answer)
        return orjson.loads(cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], None))
    answer, nonce = create(), os.urandom(_NONCE)
    sealed = nonce + cipher.encrypt(nonce, orjson.dumps(answer, option=orjson.OPT_UTC_Z), None)
    StoredAnswer.objects.create(id=stored_id, request_digest=digest, answer=sealed)
    return answer


def trim(now: datetime, **_: Any) -> None:
    delete_in_batches(StoredAnswer.objects.filter(created_at__lt=now - KEEP))
