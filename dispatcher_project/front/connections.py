"""Limits on a connection that has not yet sent a whole request. Uvicorn itself would wait, and buffer, for good."""

import asyncio

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from api import problems
from api.codec import encode
from core.errors import Refusal

HEADER_BYTES = 64 * 1024
#: The time for a request's headers, and after them for each `BODY_STEP_BYTES` of its body.
STEP_SECONDS = 10
BODY_STEP_BYTES = 16 * 1024
#: The time for a new connection's first request to begin. Clients open some before they need them.
SILENT_SECONDS = 30


class LimitedConnection(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None
    #: Whether the next bytes belong to a body, and whether the latest request has arrived whole.
    _in_body = _whole = False
    #: The bytes received since the current step began.
    _received = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer(SILENT_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_step()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # The parser gets no more of a request's headers than the limit, however much has arrived at once.
        if not self._in_body and len(data) > (room := HEADER_BYTES - self._received):
            self._feed(data[:room])
            if not self._in_body and self._received >= HEADER_BYTES:
                self._refuse(431, "headers_too_large", f"The URL and headers are over {HEADER_BYTES // 1024} KB.")
            elif not self.transport.is_closing():
                self.data_received(data[room:])
        else:
            self._feed(data)

    def on_headers_complete(self) -> None:
        self._end_step()
        self._in_body = True
        super().on_headers_complete()

    def on_message_begin(self) -> None:
        self._stop_timer()
        self._whole = False
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._end_step()
        self._in_body, self._whole = False, True
        super().on_message_complete()

    def _feed(self, data: bytes) -> None:
        self._received += len(data)
        # Blank lines between requests begin none, yet they stop uvicorn's timer for idle connections.
        self._whole = self._whole and not self.cycle.response_complete
        super().data_received(data)
        if self._in_body and self._received >= BODY_STEP_BYTES and not self.cycle.response_complete:
            self._end_step()
        if not self._whole and self._timer is None:
            self._start_timer(STEP_SECONDS)

    def _start_timer(self, seconds: float) -> None:
        self._timer = self.loop.call_later(seconds, self._time_out)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _end_step(self) -> None:
        self._stop_timer()
        self._received = 0

    def _time_out(self) -> None:
        if self.flow.read_paused:  # The delay is ours.
            self._start_timer(STEP_SECONDS)
            return
        pace = f"its headers within {STEP_SECONDS} s, and then {BODY_STEP_BYTES // 1024} KB of its body as often"
        self._refuse(408, "too_slow", f"A request must send {pace}.")

    def _refuse(self, status: int, code: str, detail: str) -> None:
        refusal = Refusal(code, detail)
        refusal.status = status
        # Nothing is said to a client that has sent nothing, or in the midst of another answer.
        answering = self.cycle and (self.cycle.response_started if self._in_body else not self.cycle.response_complete)
        if self.scope and not answering and not self.transport.is_closing():
            body = encode(problems.document(refusal))
            head = f"content-type: {problems.MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + head.encode() + body)
        self.transport.close()
