"""A chat endpoint that streams a turn's events: `python examples/fastapi_stream.py [MODEL]`.

It needs `pip install fastapi uvicorn`. Then:

    curl -N localhost:8000/sessions/demo -H 'content-type: application/json' -d '{"message": "What is 17 * 19?"}'

Whoever knows a session's id can join it, so in a real service derive the id from the signed-in user. To keep
sessions across a restart, give a file as the store.
"""

import json
import sys
from typing import Annotated

import uvicorn
from fastapi import Body, FastAPI, Path
from fastapi.responses import StreamingResponse

from toten import AgenticLoop, TotenError, events, tool

# The other events hold whole prompts, which a browser should not be sent.
PUBLIC = (events.PlanWritten, events.StepFinished, events.AnswerDelta, events.AnswerWithdrawn, events.RunFinished)


@tool(read_only=True)
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


def make_app(model, store=":memory:"):
    app, loop = FastAPI(), AgenticLoop(model, [multiply], store=store)

    async def server_sent_events(session_id, message):
        try:
            async for event in loop.session(session_id).stream(message):  # a client that leaves cancels the turn
                if isinstance(event, PUBLIC):
                    yield f"event: {event.type}\ndata: {event.model_dump_json()}\n\n"
        except TotenError as error:
            yield f"event: error\ndata: {json.dumps(str(error))}\n\n"

    @app.post("/sessions/{session_id}")
    async def say(session_id: Annotated[str, Path(max_length=64)], message: Annotated[str, Body(embed=True)]):
        return StreamingResponse(server_sent_events(session_id, message), media_type="text/event-stream")

    return app


def main(model="local", port=8000):
    uvicorn.run(make_app(model), host="127.0.0.1", port=port)


if __name__ == "__main__":
    main(*sys.argv[1:2])
