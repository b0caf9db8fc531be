"""The routes. Their docstrings are what /docs shows."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import FastAPI, Path, Query
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from recbole_vq.corpus.readers.ids import id_text
from recbole_vq.errors import DataError
from recbole_vq.server import bodies
from recbole_vq.server.errors import Refusal, json_response
from recbole_vq.server.examples import with_examples
from recbole_vq.server.limits import MAX_LIST_LENGTH
from recbole_vq.server.metrics import CONTENT_TYPE
from recbole_vq.server.pages import PAGES, page
from recbole_vq.server.worker import Worker
from recbole_vq.serving.ids import one_id
from recbole_vq.serving.impact.records import MODEL
from recbole_vq.serving.impact.report import Report
from recbole_vq.serving.limits import MAX_ID_LENGTH
from recbole_vq.serving.search.query import SearchQuery

IdInPath = Annotated[str, Path(max_length=MAX_ID_LENGTH, description="Percent-encoded")]
IdInQuery = Annotated[str, Query(max_length=MAX_ID_LENGTH)]
IfUnknown = Annotated[bodies.Unknown, Query(description="For an id that the model lacks: raise a 404, or skip it")]
Words = Annotated[str, Query(max_length=MAX_ID_LENGTH, description="Words that must all occur, in any letter case")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIST_LENGTH, description="The most rows")]
Offset = Annotated[int, Query(ge=0, description="How many rows to pass over")]


def add_lists_and_events(app: FastAPI, worker: Worker) -> None:
    # Requests that may wait for the index of words take one thread between them.
    slow_turn = asyncio.Lock()

    async def ready_to_search(text: str, group: str) -> SearchQuery:
        """The slow steps of a search, which would hold up every list if the event loop took them."""
        served = worker.service.source.groups[group]
        if not served.has_indexed_words:
            async with slow_turn:
                await asyncio.to_thread(served.index_words)
        if encoder := served.query_encoder():
            return await worker.encoder.read_query(encoder, text)
        return SearchQuery(text)

    @app.post("/recommend", response_model=bodies.Recommendations)
    async def recommend(body: bodies.Question) -> dict[str, Any]:
        """One list. With no history, cart or query to go by, it is what sells now."""
        question = vars(body)
        placement = question.pop("placement")
        fatigue = question.pop("fatigue")
        await worker.follower.catch_up(body.user)
        if placement is not None:
            viewer = await worker.placements.prepare(question, placement, fatigue=bool(fatigue))
        elif fatigue:
            raise Refusal(422, 'fatigue: It goes by the lists of one placement. Name that, as in "placement": "home".')
        if question["query"] and question["query"].strip():
            question["query"] = await ready_to_search(question["query"], question.get("group", MODEL))
        answer = await worker.answerer.answer(question)
        listed = {"items": answer, "version": answer.version, "fallback": answer.fallback}
        if placement is not None:
            listed["list_id"] = worker.placements.record(question, placement, viewer, answer)
            listed["group"] = question["group"]
        return listed

    @app.post("/audience", response_model=bodies.Audience)
    async def audience(body: bodies.AudienceQuestion) -> dict[str, Any]:
        """The users who are most likely to want an item, a new one too."""
        await worker.follower.catch_up(None)
        async with slow_turn:
            return {"users": await asyncio.to_thread(worker.service.audience, **vars(body))}

    @app.post("/events", response_model=bodies.Receipt)
    async def record_events(body: bodies.NewEvents) -> dict[str, int]:
        """Store events. They are on the disk when the answer comes, and shape their users' next lists."""
        with worker.writer.place():
            receipt = await worker.writer.record(body.events)
        worker.follower.announce(event.user_id for event in body.events)
        worker.metrics.stored.inc(receipt.stored)
        worker.metrics.repeated.inc(receipt.repeated)
        counts = {"stored": receipt.stored, "repeated": receipt.repeated}
        return counts | ({"dropped": receipt.dropped} if receipt.dropped else {})


def add_changes(app: FastAPI, worker: Worker) -> None:
    service = worker.service

    async def remove(removal: Callable[[], None], what: str) -> None:
        try:
            with worker.writer.place():
                await worker.writer.change(removal)
        except DataError as error:
            raise Refusal(404, f"id: The model has no {what}. Check the spelling, or add ?unknown=skip.") from error

    @app.put("/items", response_model=bodies.Catalogue)
    async def add_items(body: bodies.NewItems) -> dict[str, int]:
        """Add or update items, with no training. The first text takes seconds, while the encoder loads."""
        ids = [id_text(item.item_id) for item in body.items]
        texts = dict(zip(ids, (item.text for item in body.items), strict=True))
        if len(texts) < len(ids):
            raise Refusal(422, f"items: The item_id {max(texts, key=ids.count)!r:.60} repeats. Give each once.")
        attributes = {each: item.attributes for each, item in zip(ids, body.items, strict=True) if item.attributes}
        vectors = [item.vector for item in body.items if item.vector is not None] or None
        add = partial(service.add_items, texts, vectors=vectors, replace=body.replace, attributes=attributes)
        with worker.writer.place():
            if vectors is None and any(texts.values()) and (encoder := service.info()["text_encoder"]):
                await worker.encoder.read_ahead(encoder, [*texts.values()])
            await worker.writer.change(add)
        worker.follower.announce(None)
        return {"items": service.info()["items"]}

    @app.delete("/items/{id:path}", response_model=bodies.Catalogue)
    async def remove_item(
        id: IdInPath,
        undo: Annotated[bool, Query(description="Put it on offer again")] = False,
        unknown: IfUnknown = "raise",
    ) -> dict[str, int]:
        """Retire an item. It still counts in histories, and is never listed."""
        await remove(partial(service.remove_items, [id], undo=undo, unknown=unknown), f"item {id!r:.60}")
        worker.follower.announce(None)
        return {"items": service.info()["items"]}

    @app.post("/users/{id:path}/merge", response_model=bodies.Merged)
    async def merge_user(id: IdInPath, body: bodies.Visitor) -> dict[str, int]:
        """Give a visitor's events, past and future, to this customer. Either may be new, and a repeat is safe."""
        with worker.writer.place():
            events = await worker.writer.change(partial(service.merge_user, one_id(body.visitor, "from"), id))
        worker.follower.announce(None)
        return {"events": events}

    @app.delete("/users/{id:path}", response_model=bodies.UsersLeft)
    async def remove_user(id: IdInPath, unknown: IfUnknown = "raise") -> dict[str, int]:
        """Erase a user and their events from every file of the folder. The answer has the number of users left."""
        # A user who has only been shown lists is known by those.
        await worker.placements.flush()
        await remove(partial(service.remove_users, [id], unknown=unknown), f"user {id!r:.60}")
        worker.follower.announce([id])
        return {"users": service.info()["users"]}


def add_lookups(app: FastAPI, worker: Worker) -> None:
    service = worker.service

    @app.get("/users", response_model=bodies.FoundUsers)
    async def find_users(q: Words = "", limit: Limit = 20, offset: Offset = 0) -> Response:
        """Users by a part of their id, the most active first."""
        return json_response({"users": await asyncio.to_thread(service.find_users, q, limit, offset)})

    @app.get("/items", response_model=bodies.FoundItems)
    async def find_items(q: Words = "", limit: Limit = 20, offset: Offset = 0) -> Response:
        """Items by their id or words, retired ones too: the closest first, and then the most sold."""
        return json_response({"items": await asyncio.to_thread(service.find_items, q, limit, offset)})

    @app.get("/history", response_model=bodies.History)
    async def history(user: IdInQuery, limit: Limit = 100, offset: Offset = 0) -> Response:
        """A user's events, newest first. An unknown user has none."""
        await worker.follower.catch_up(user)
        return json_response({"events": service.history(user, limit, offset)})


def add_status(app: FastAPI, worker: Worker) -> None:
    @app.get("/health", response_model=bodies.Health, openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Answers once the model is loaded. It needs no token."""
        return {"status": "ok"}

    @app.get("/info", response_model=bodies.Info)
    async def info() -> Response:
        """The model, as `recbole-vq info` describes it."""
        await worker.follower.catch_up(None)
        return json_response(worker.service.info())

    @app.get("/impact", response_model=Report)
    async def impact() -> Response:
        """What the lists of each placement and group have earned, as `recbole-vq impact` writes it."""
        await worker.follower.catch_up(None)
        return json_response(await worker.placements.report())

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus, summed over all workers."""
        return Response(worker.metrics.text(worker.service.info()), media_type=CONTENT_TYPE)

    async def show_page(request: Request) -> Response:
        return page(request.scope["path"])

    async def openapi() -> Response:
        return json_response(with_examples(app.openapi(), worker.service.source.served))

    app.add_api_route("/openapi.json", openapi, include_in_schema=False)
    for path in PAGES:
        app.add_api_route(path, show_page, include_in_schema=False)
