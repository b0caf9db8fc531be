import asyncio

from recbole_vq.server.answering import Answerer


class Echo:
    """A service that answers a question with itself, refuses 3, and breaks on 5."""

    def __init__(self):
        self.sizes = []

    def answer_each(self, questions):
        self.sizes.append(len(questions))
        if 5 in questions:
            raise RuntimeError
        return [ValueError() if question == 3 else [question] for question in questions]


def test_waiting_requests_share_batches_and_one_that_fails_or_leaves_harms_no_other():
    async def ask(answerer):
        tasks = [asyncio.create_task(answerer.answer(question)) for question in range(20)]
        asyncio.get_running_loop().call_soon(tasks[10].cancel)
        return await asyncio.gather(*tasks, return_exceptions=True), await answerer.answer(20)

    service = Echo()
    outcomes, later = asyncio.run(asyncio.wait_for(ask(Answerer(service)), 10))
    failures = {3: ValueError, 5: RuntimeError, 10: asyncio.CancelledError}
    assert [each if type(each) is list else type(each) for each in outcomes] == [
        failures.get(n, [n]) for n in range(20)
    ]
    assert later == [20]
    assert service.sizes == [8, *[1] * 8, 8, 4, 1]
