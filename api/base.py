"""The view that every route of the token API is built on."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from agents.members import workspaces
from agents.tokens import Caller, identify
from api import idempotency, paging, problems
from api.codec import JsonParser, JsonRenderer, OneFormat, respond
from api.serializers import Fields, Nothing, Problem, Strict, read, show
from boards.access import Right, require
from core import limits
from core.change import Change, change, is_long
from core.errors import Forbidden, Invalid, NotFound

Who = Literal["owner", "admin", "operator", "agent", "any"]
_NEEDS = {
    "owner": "an owner's",
    "admin": "an admin's",
    "agent": "an agent's",
    "any": "an owner's or an agent's",
    "operator": "a local command's",
}
_MEMBERS = {
    Right.VIEW: ", or any member's",
    Right.REVIEW: ", or a reviewer's or manager's",
    Right.MANAGE: ", or a manager's",
    Right.OWN: "",
}
_WORKSPACE = OpenApiParameter(
    workspaces.HEADER, str, "header", description="The owner in whose workspace a member acts."
)
_KEY = OpenApiParameter(
    "Idempotency-Key", str, "header", description="Repeating a call with its key repeats the answer."
)


class Deferred(HttpResponse):
    """An answer that has to be waited for. DRF cannot do that, so the ASGI handler does."""

    def __init__(self, answer: Callable[[], Awaitable[Any]], status: int = 200) -> None:
        super().__init__(status=500)
        self._answer, self._status = answer, status

    async def finish(self) -> HttpResponse:
        return respond(await self._answer(), self._status)


def on_event_loop(method: Any) -> Any:
    """Marks a method that neither blocks nor touches the database, so that the handler gives it no thread."""
    method.on_event_loop = True
    return method


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        # The ASGI handler has identified the callers of methods that run on its event loop.
        if caller := getattr(request._request, "caller", None):
            return None, caller
        caller = identify(request.META.get("HTTP_AUTHORIZATION", ""))
        return None, workspaces.enter(caller, request.META.get("HTTP_DISPATCHER_WORKSPACE", ""))


class ApiView(APIView):
    authentication_classes: Any = (BearerAuthentication,)
    permission_classes = ()
    parser_classes: Any = (JsonParser,)
    renderer_classes = (JsonRenderer,)
    content_negotiation_class: Any = OneFormat
    metadata_class = None
    max_bytes = limits.REQUEST_BYTES

    @property
    def caller(self) -> Caller:
        caller: Any = self.request.auth
        return caller

    @property
    def idempotency_key(self) -> str:
        key = self.request.META.get("HTTP_IDEMPOTENCY_KEY", "")
        if len(key) > limits.IDEMPOTENCY_KEY:
            raise Invalid(f"The Idempotency-Key is over the limit of {limits.IDEMPOTENCY_KEY} characters.")
        return key and f"key:{key}"

    @contextmanager
    def change(self, verb: Any = None, wanted: Fields | None = None) -> Iterator[Change]:
        """Name the verb, and the fields that it will set, if it may need a long change."""
        with change(self.caller.owner_id, self.caller.actor, long=is_long(verb, wanted)) as current:
            workspaces.confirm(self.caller)
            if not current.locks_owner:
                current.when_locked(partial(workspaces.confirm, self.caller))
            yield current

    def create(self, make: Callable[[Change], Any]) -> Any:
        """Runs `make` in a change, unless this call's Idempotency-Key has been answered before."""
        with self.change() as current:
            if (key := self.creation_key()) and (earlier := key.earlier_answer()):
                return earlier
            answer = make(current)
            if key:
                key.store(answer)
            return answer

    def creation_key(self) -> idempotency.Key | None:
        if not self.idempotency_key:
            return None
        token, asked = self.request.META["HTTP_AUTHORIZATION"].split()[-1], [self.request.path, self.request.data]
        if self.caller.member_id:
            asked.append(str(self.caller.owner_id))
        return idempotency.Key(token, self.idempotency_key, asked)

    def page(self, rows: QuerySet[Any], order: Sequence[str], given: Fields, kind: type[Strict]) -> Fields:
        found = paging.page(rows, order, given.get("cursor", ""), given.get("limit", paging.DEFAULT_LIMIT))
        return found.as_list([show(kind, row) for row in found.rows], self.link)

    def link(self, cursor: str) -> str:
        return replace_query_param(self.request.build_absolute_uri(), "cursor", cursor)


def operation(
    answer: Any = None,
    *,
    body: type[Strict] | None = None,
    query: type[Strict] | None = None,
    who: Who = "owner",
    right: Right | None = None,
    status: int = 200,
    or_nothing: bool = False,
    keyed: bool = False,
    bulk: bool = False,
    batched: bool = False,
) -> Callable[[Callable[..., Any]], Any]:
    """Declares a method's caller, input and answer once, for both the checks and the OpenAPI schema.

    The method gets the checked body and query as one dict, then the path's parts. It returns a JSON value, None for
    204, or a response. An `async` method runs on the event loop, and reaches the database only through
    `core.threads`. `bulk` methods run on the threads for long jobs. A `batched` one does nothing but join a batch of
    `dispatch_queue.agent_calls`, which checks its token. A person needs `right`: by default, to view for a GET and to
    manage for the rest.
    """

    def decorate(method: Callable[..., Any]) -> Any:
        waits = iscoroutinefunction(method)
        needed = right or (Right.VIEW if method.__name__ == "get" else Right.MANAGE)
        for_people = who in ("owner", "any")

        @wraps(method)
        def handle(view: ApiView, request: Request, **path: Any) -> HttpResponseBase:
            _check_caller(view.caller, who, needed)
            given = read(query or Nothing, request.query_params) if query or request.META["QUERY_STRING"] else {}
            if request.method not in ("GET", "HEAD", "DELETE"):
                given |= read(body or Nothing, request.data, partial=request.method == "PATCH")
            if waits:
                return Deferred(partial(method, view, given, **path), status)
            result = method(view, given, **path)
            return result if isinstance(result, HttpResponseBase) else respond(result, status)

        responses: dict[Any, Any] = {status: answer} if answer else {}
        if or_nothing or not answer:
            responses[204] = None
        handle.__dict__.update(who=who, right=needed, bulk=bulk, batched=batched, on_event_loop=waits)
        return extend_schema(
            request=body,
            parameters=[
                *([query] if query else []),
                *([_KEY] if keyed or status == 201 else []),
                *([_WORKSPACE] if for_people else []),
            ],
            responses=responses | {("default", problems.MEDIA_TYPE): Problem},
            summary=(method.__doc__ or "").partition("\n")[0],
            description=f"Needs {_NEEDS[who]} token{_MEMBERS[needed] if for_people else ''}. "
            + " ".join((method.__doc__ or "").partition("\n")[2].split()),
        )(handle)

    return decorate


def _check_caller(caller: Caller, who: Who, right: Right) -> None:
    if not caller.owner_id and who != "admin":
        raise NotFound("owner yet; make one with add_owner")
    kinds = {"owner": not caller.agent_id, "agent": caller.agent_id, "admin": caller.is_admin}
    if not (kinds | {"any": True, "operator": caller.is_operator})[who]:
        at_home = f", without {workspaces.HEADER}" if who == "admin" and caller.member_id else ""
        raise Forbidden(f"This call needs {_NEEDS[who]} token{at_home}.")
    if not caller.agent_id:
        require(caller, right)
