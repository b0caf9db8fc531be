"""Lists for the requests that wait together, made together."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from recbole_vq.serving.answers import Answer
from recbole_vq.serving.service import Service

_MOST = 8
"""More would save little, and keep the first one waiting."""


class Answerer:
    """No request waits for another to come: a batch is those that the event loop has read by its next turn.

    Lists are made in that loop, since a thread would only add its own cost.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: list[tuple[Mapping[str, Any], asyncio.Future[Answer]]] = []

    async def answer(self, question: Mapping[str, Any]) -> Answer:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        self._waiting.append((question, promise := loop.create_future()))
        return await promise

    def _answer_waiting(self) -> None:
        taken, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
        for (_, promise), outcome in zip(taken, self._outcomes([question for question, _ in taken]), strict=True):
            if promise.cancelled():
                continue
            if isinstance(outcome, Exception):
                promise.set_exception(outcome)
            else:
                promise.set_result(outcome)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._answer_waiting)

    def _outcomes(self, questions: Sequence[Mapping[str, Any]]) -> Sequence[Answer | Exception]:
        try:
            return self._service.answer_each(questions)
        except Exception as error:
            # Only the request that caused it fails.
            return [error] if len(questions) == 1 else [self._outcomes([question])[0] for question in questions]
