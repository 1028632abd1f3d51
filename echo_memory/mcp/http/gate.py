"""What a request to /mcp passes on its way to the SDK: Host and Origin, its token, its rate and its size."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser, BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from echo_memory.access.tokens import TokenTable
from echo_memory.arguments import MAX_REQUEST_BYTES, TOO_LARGE
from echo_memory.errors import EchoMemoryError, InvalidInput
from echo_memory.mcp.http.limits import Lanes, Rates
from echo_memory.mcp.http.metrics import Metrics
from echo_memory.mcp.http.options import Options
from echo_memory.mcp.wire import Refusal, read_message
from echo_memory.scopes import Caller

USER_PLACES = 3  # taken before the body is read, so this also bounds the memory that one user can fill
USER_QUEUE = 200
BODY_SECONDS = 30
BYTES_A_REQUEST = 64 * 1024  # a larger request counts as several
# A client that is only a little ahead of its rate is slowed, since many treat a refusal as the end of the session.
PATIENCE_SECONDS = 0.1
NO_DATABASE = "the server cannot use its database or model at the moment: try again shortly"

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class Visit:
    """One request, as far as it has come."""

    began: float = field(default_factory=time.perf_counter)
    caller: Caller | None = None
    token_id: str | None = None
    large: bool = False
    tool: str | None = None
    outcome: str = "ok"
    status: int = 500


class Refused(Exception):
    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        headers = {"Retry-After": str(math.ceil(retry_after))} if retry_after else None
        body = {"error": message, "retryable": retry_after is not None}
        self.response = JSONResponse(body, status, headers)


class Gate:
    def __init__(
        self, mcp: ASGIApp, options: Options, tokens: Callable[[], Awaitable[TokenTable]], metrics: Metrics
    ) -> None:
        self._mcp, self._options, self._tokens, self._metrics = mcp, options, tokens, metrics
        allowed = TransportSecuritySettings(allowed_hosts=options.hosts(), allowed_origins=options.origins())
        self._security = TransportSecurityMiddleware(allowed)
        self._rates = Rates(options.rate, options.folder)
        self._users = Lanes(USER_PLACES)
        self._authenticating = AuthenticationMiddleware(RequireAuthMiddleware(self._admit, []), BearerAuthBackend(self))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = scope["visit"] = Visit()

        async def noting_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                visit.status = message["status"]
            await send(message)

        try:
            if refused := await self.misdirected(Request(scope)):
                await refused(scope, receive, noting_status)
            else:
                await self._authenticating(scope, receive, noting_status)
        except Refused as error:
            await error.response(scope, receive, noting_status)
        except Refusal as refusal:
            reply = refusal.reply.model_dump(by_alias=True, mode="json", exclude_unset=True)
            await JSONResponse(reply, 400 if "error" in reply else 200)(scope, receive, noting_status)
        except ClientDisconnect:
            visit.status = 499
        finally:
            self._record(visit, scope)

    async def misdirected(self, request: Request) -> Response | None:
        """Refuses what a web page may have sent. Anyone can write X-Forwarded-Host, so it is not read."""
        if not (refused := await self._security.validate_request(request)):
            return None
        header = "Host" if refused.status_code == 421 else "Origin"
        remedy = f"if it should be, start the server with --allow-{header.lower()}"
        return Refused(refused.status_code, f"this {header} is not allowed: {remedy}").response

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            found = (await self._tokens()).verify(token.strip())
        except EchoMemoryError as error:  # without the log, a revocation could be missed
            _log.warning("tokens cannot be checked: %s", error)
            raise Refused(503, NO_DATABASE, retry_after=1) from error
        if found is None:
            return None
        return AccessToken(token=token, client_id=found.id, scopes=[], claims={"caller": found.caller()})

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, visit = Request(scope, receive), scope["visit"]
        user: AuthenticatedUser = request.user
        token_id = visit.token_id = user.access_token.client_id
        caller = visit.caller = _in_project((user.access_token.claims or {})["caller"], request)
        await self._pace(token_id)
        if self._users.callers[caller.org, caller.user] >= USER_QUEUE:
            raise Refused(429, f"you have {USER_QUEUE} requests waiting: send more when they are done", retry_after=1)
        async with self._users.place((caller.org, caller.user)):
            body = await _body(request)
            visit.large = len(body) > BYTES_A_REQUEST
            self._rates.spend(token_id, len(body) // BYTES_A_REQUEST)
            if request.method == "POST":
                read_message(body)
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def again() -> Message:
                return unread.pop() if unread else await receive()

            await self._mcp(scope, again, send)

    async def _pace(self, token_id: str) -> None:
        if (wait := self._rates.wait(token_id)) > PATIENCE_SECONDS:
            limit = f"{self._options.rate} requests a second"
            raise Refused(429, f"this token is over its limit of {limit}: wait, and try again", retry_after=wait)
        self._rates.spend(token_id, 1)
        if wait:
            await anyio.sleep(wait)

    def _record(self, visit: Visit, scope: Scope) -> None:
        seconds = time.perf_counter() - visit.began
        self._metrics.requests.labels(visit.status).inc()
        fields = {"status": visit.status, "ms": round(1000 * seconds, 1), "token_id": visit.token_id}
        fields["client"] = (scope.get("client") or [None])[0]
        if visit.tool:
            self._metrics.calls.labels(visit.tool, visit.outcome).observe(seconds)
            fields |= {"tool": visit.tool, "outcome": visit.outcome}
        _log.info("request", extra={"fields": fields})


def _in_project(caller: Caller, request: Request) -> Caller:
    """The server's own folder says nothing of a client's, so the client names its project in the URL."""
    if not (project := request.query_params.get("project")):
        return caller
    try:
        return caller.renamed(caller.user, caller.agent, project)
    except InvalidInput as error:
        raise Refused(400, f"in the URL, {error}") from None


async def _body(request: Request) -> bytes:
    declared, body = request.headers.get("content-length", ""), bytearray()
    if declared.isdecimal() and int(declared) > MAX_REQUEST_BYTES:
        raise Refused(413, TOO_LARGE)
    with anyio.move_on_after(BODY_SECONDS):
        async for part in request.stream():
            body += part
            if len(body) > MAX_REQUEST_BYTES:
                raise Refused(413, TOO_LARGE)
        return bytes(body)
    raise Refused(408, f"the request did not arrive within {BODY_SECONDS} seconds: send it again", retry_after=1)
