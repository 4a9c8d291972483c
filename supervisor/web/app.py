"""The web page's requests. The files hold nothing of any session; all else is under `API` and needs a link's key.

    GET   /, /s/ID, /static/NAME        the page
    POST  API/enter                     takes an old cookie away, and gives its key to the page
    GET   API/events?session=ID         the board and one session, live
    GET   API/sessions/ID/changes       the diff
    GET   API/sessions/ID/entries/N     what one turn printed and changed
    POST  API/sessions/ID/suggest       the only one that the view-only link may send
    POST  API/sessions/ID/brief         what a fresh start would send, masked
    POST  API/sessions/ID/answer, /rewind, /hold, /share
    POST  API/sessions/ID/reply         an idle agent's next message
    POST  API/sessions/ID/seen          the user has looked at its finish

A reply is typed only into an idle agent's empty prompt, so no request can answer one of the agent's own dialogs.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from supervisor.client.remote_session import RemoteSession, mark_seen
from supervisor.client.web_links import Access, Link, Rights, add_link, address_of
from supervisor.core.events import DEFAULT_POINT, Direction, HoldRequest
from supervisor.core.hold import NOT_HELD, OLD_HOLD
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.errors import UserError
from supervisor.view.actions import STOP, answer_to
from supervisor.view.changes import outcome_of
from supervisor.view.report import BRIEF_TITLES
from supervisor.view.snapshot import Changes, RewindRequest
from supervisor.web import content
from supervisor.web.fresh_start import BriefMasks
from supervisor.web.guard import Guard, is_from_an_agent
from supervisor.web.hub import Hub, event, ids_beginning

API = "/supervise"
KEYS_HEADER = "Supervise-Keys"
"""It has the keys of the links that the browser has opened. `Authorization` is left to a proxy with a password."""
LONGEST_BODY = 256 << 10
BODY_SECONDS = 10.0
LONGEST_WORDS = 20_000
MOST_PAGES = 32
"""For the owner and for the partners, so that partners cannot crowd the owner out."""
PARTNER = "a partner on the web page"
NO_KEY = "Run `supervise web` and open the link that it prints, or ask the session's owner for a new link."
NOT_SHARED = "Your link is for another session."
AMBIGUOUS = "Several sessions begin with this ID. Pick one from the list."

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser may give a POST's origin as "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

HoldId = Annotated[int, Field(ge=1)]
"""To a session, 0 would mean whichever hold is in force."""
Words = Annotated[str, Field(max_length=LONGEST_WORDS)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True)


class SuggestionBody(Body):
    hold_id: HoldId
    words: Words


class Answer(Body):
    hold_id: HoldId
    action: str
    words: Words = ""
    message: str | None = None
    background: str | None = None
    """These two are a fresh start's, where the user has edited them."""


class ReplyBody(Body):
    words: Words
    idle_since: float


class Seen(Body):
    needs_since: float


class Rewind(Body):
    hold_id: HoldId
    file_ids: tuple[str, ...] = ()
    undo: bool = False
    since: int = 0
    """This is the number of the restore point that was on show."""


AnyBody = TypeVar("AnyBody", bound=Body)


class WebApp:
    """The ASGI application."""

    def __init__(self, guard: Guard, port: int, ntfy_topic: str) -> None:
        self._guard = guard
        self._port = port
        self._hub = Hub([ntfy_topic])
        self._brief_masks = BriefMasks()
        self._open_pages: Counter[Access] = Counter()
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}
        routes = [
            Route("/", self._file),
            Route("/s/{id}", self._file),
            Route("/static/{name}", self._file),
            Route(f"{API}/enter", self._enter, methods=["POST"]),
            Route(f"{API}/events", self._events),
            Route(f"{API}/sessions/{{id}}/changes", self._changes),
            Route(f"{API}/sessions/{{id}}/entries/{{number}}", self._entry),
            Route(f"{API}/sessions/{{id}}/suggest", self._suggest, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/brief", self._brief, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/answer", self._answer, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/rewind", self._rewind, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/hold", self._hold, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/reply", self._reply, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/seen", self._seen, methods=["POST"]),
            Route(f"{API}/sessions/{{id}}/share", self._share, methods=["POST"]),
        ]
        refusals = {HTTPException: _refusal, UserError: _refusal}
        self._routes = Starlette(routes=routes, exception_handlers=refusals)
        self._routes.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        try:
            self._guard.check_host(request.headers.get("host", ""))
            if scope["path"].startswith(API):
                self._guard.check_origin(request.method, request.headers)
        except HTTPException as error:
            await _refusal(request, error)(scope, receive, send_with_headers)
        else:
            await self._routes(scope, receive, send_with_headers)

    async def _file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            raise HTTPException(404)
        return Response(self._files[name], media_type=MEDIA_TYPES.get(PurePath(name).suffix))

    async def _enter(self, request: Request) -> Response:
        """A browser that came in by a link of version 1 has its key in a cookie, which its page cannot read."""
        name = _cookie_name(request)
        cookie = request.cookies.get(name)
        response = JSONResponse({"key": cookie if cookie and self._guard.rights_of([cookie]) else None})
        if cookie:
            response.delete_cookie(name, path=API)
        return response

    async def _events(self, request: Request) -> Response:
        rights = self._rights_of(request)
        if self._open_pages[rights.access] >= MOST_PAGES:
            raise HTTPException(503, f"{MOST_PAGES} pages are open already.")
        return EventStream(self._page_events(request, rights))

    async def _page_events(self, request: Request, rights: Rights) -> AsyncGenerator[bytes]:
        """Ends once the rights are no longer what they were. The page then connects again, or learns why not."""
        session_id = request.query_params.get("session", "")
        matches = list(filter(rights.may_see, ids_beginning(session_id))) if session_id else []
        session_id = matches[0] if len(matches) == 1 else session_id
        self._open_pages[rights.access] += 1
        try:
            yield event("hello", {"access": rights.access, "now": time.time(), "id": session_id})
            if len(matches) > 1 or (session_id and not rights.may_see(session_id)):
                yield event("session", {"problem": AMBIGUOUS if matches else NOT_SHARED})
                session_id = ""
            async with contextlib.aclosing(self._hub.events(session_id, rights.may_see)) as events:
                with contextlib.suppress(HTTPException):
                    async for message in events:
                        if self._rights_of(request) != rights:
                            return
                        yield message
        finally:
            self._open_pages[rights.access] -= 1

    async def _changes(self, request: Request) -> Response:
        self._rights_of(request)
        async with self._hub.joined(request.path_params["id"]) as (session, clean):
            changes = await session.changes(since=request.query_params.get("since", DEFAULT_POINT))
            return JSONResponse(content.changes_page(changes, clean))

    async def _entry(self, request: Request) -> Response:
        self._rights_of(request)
        async with self._hub.joined(request.path_params["id"]) as (session, clean):
            entries = {str(entry.number): entry for entry in session.snapshot().feed}
            if not (entry := entries.get(request.path_params["number"])):
                raise HTTPException(404, "That entry is no longer in the feed.")
            changes = await session.changes(entry.calls) if entry.calls else Changes()
            return JSONResponse({"output": clean(entry.output), "files": content.changes_page(changes, clean)["files"]})

    async def _suggest(self, request: Request) -> Response:
        offer = await self._allowed(request, SuggestionBody, Access.VIEW)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            return _outcome(await session.suggest(offer.words, offer.hold_id, PARTNER))

    async def _answer(self, request: Request) -> Response:
        answer = await self._allowed(request, Answer, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            hold = _hold_in_force(session, answer.hold_id)
            if answer.action == STOP:
                return _outcome(await session.stop(hold.id))
            if answer.action not in hold.actions or answer.action == HoldAction.REWIND:
                raise HTTPException(409, "This hold does not offer that answer.")
            if answer.action == HoldAction.DIRECT and (caveat := session.snapshot().direction_caveat):
                raise HTTPException(409, caveat)
            command = answer_to(hold, answer.action, answer.words)
            if isinstance(command, Direction) and command.fresh:
                if (brief := await session.brief()).problem:
                    raise HTTPException(409, brief.problem)
                edited = replace(command, message=answer.message, background=answer.background)
                command = self._brief_masks.restore(edited, brief, self._hub.masker_of(session.address.id))
            return _outcome(await session.answer(command))

    async def _brief(self, request: Request) -> Response:
        await self._allowed(request, Body, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            brief = self._brief_masks.hide(await session.brief(), self._hub.masker_of(session.address.id))
            return JSONResponse({**asdict(brief), "titles": BRIEF_TITLES})

    async def _rewind(self, request: Request) -> Response:
        wanted = await self._allowed(request, Rewind, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, clean):
            changes = await session.changes(since=str(wanted.since or DEFAULT_POINT))
            files = changes.undoable if wanted.undo else changes.files
            picked = [file for file in files if content.file_id(file) in set(wanted.file_ids)]
            rewind = replace(RewindRequest.of(picked, changes, undo=wanted.undo), hold_id=wanted.hold_id)
            result = await session.rewind(rewind)
            return _outcome(clean(result.problem), clean(outcome_of(rewind, result)))

    async def _hold(self, request: Request) -> Response:
        await self._allowed(request, Body, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            return _outcome(await session.answer(HoldRequest()))

    async def _reply(self, request: Request) -> Response:
        reply = await self._allowed(request, ReplyBody, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            return _outcome(await session.reply(reply.words, reply.idle_since))

    async def _seen(self, request: Request) -> Response:
        seen = await self._allowed(request, Seen, Access.CONTROL)
        async with self._hub.joined(request.path_params["id"]) as (session, _):
            return _outcome(await mark_seen(session.address, seen.needs_since))

    async def _share(self, request: Request) -> Response:
        await self._allowed(request, Body, Access.CONTROL)
        session_id = request.path_params["id"]
        async with self._hub.joined(session_id):
            key = await asyncio.to_thread(add_link, Link(Access.VIEW, session_id))
        origin = self._guard.public_origin or request.headers["origin"]
        return JSONResponse({"link": address_of(origin, key, session_id)})

    def _rights_of(self, request: Request) -> Rights:
        """Refuses a request with no link, or with none for the session that its path names."""
        rights = self._guard.rights_of(request.headers.get(KEYS_HEADER, "").split())
        if not rights:
            raise HTTPException(401, NO_KEY)
        if "id" in request.path_params and not rights.may_see(request.path_params["id"]):
            raise HTTPException(403, NOT_SHARED)
        return rights

    async def _allowed(self, request: Request, kind: type[AnyBody], needed: Access) -> AnyBody:
        """The body of a request that changes something, if its sender may."""
        if self._rights_of(request).access not in (needed, Access.CONTROL):
            raise HTTPException(403, "This link is view-only. It can suggest a direction, and nothing more.")
        if self._guard.agents_links:
            raise HTTPException(403, "An agent started this page's server, so it can change nothing.")
        body = await _body(request, kind)
        if await asyncio.to_thread(is_from_an_agent, _client(request), self._port):
            raise HTTPException(403, "Refused: this request comes from a process that an agent started.")
        if await request.is_disconnected():
            raise HTTPException(403, "Refused: the sender left before it could be traced.")
        return body


class EventStream(Response):
    """Server-sent events, until they end or the page goes."""

    def __init__(self, events: AsyncGenerator[bytes]) -> None:
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        async with contextlib.aclosing(self._events), asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(self._send_all(send))
            while (await receive())["type"] != "http.disconnect":  # It also comes once the response is complete.
                pass
            sending.cancel()

    async def _send_all(self, send: Send) -> None:
        async for message in self._events:
            await send({"type": "http.response.body", "body": message, "more_body": True})
        await send({"type": "http.response.body", "body": b""})


async def _body(request: Request, kind: type[AnyBody]) -> AnyBody:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "The request must be JSON.")
    body = b""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LONGEST_BODY:
                    raise HTTPException(413, f"The request is longer than the limit of {LONGEST_BODY >> 10} KB.")
        return kind.model_validate_json(body)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request did not arrive in full.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(400, f"{first['msg']} ({'.'.join(map(str, first['loc'])) or 'the request'}).") from None


def _cookie_name(request: Request) -> str:
    """It has the port that the browser sees."""
    port = request.headers["host"].rpartition(":")[2]
    return f"supervise-{port}" if port.isascii() and port.isdigit() else "supervise"


def _client(request: Request) -> tuple[str, int]:
    return request.client or ("", 0)


def _hold_in_force(session: RemoteSession, hold_id: int) -> Hold:
    """The session checks the id again, since ours may be a moment behind."""
    hold = session.snapshot().status.hold
    if not hold or hold.id != hold_id:
        raise HTTPException(409, (OLD_HOLD if hold else NOT_HELD).reason)
    return hold


def _outcome(rejection: str | None, done: str = "") -> Response:
    if rejection:
        raise HTTPException(409, rejection)
    return JSONResponse({"done": done})


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        if not request.scope["path"].startswith(API):  # A person reads it, not the page's script.
            return PlainTextResponse(error.detail, error.status_code, error.headers)
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 409)
