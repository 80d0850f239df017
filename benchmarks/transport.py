"""What the way to a server and back costs the calling process. The server is a second process, on loopback.

Run it with `python benchmarks/transport.py`.
"""

import asyncio
import json
import subprocess
import sys
import time

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
CHUNKS = 1000


def response(kind, text):
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


async def serve():
    whole = {"choices": [{"message": {"content": "hello"}, "finish_reason": "stop"}], "usage": USAGE}
    chunk = f"data: {json.dumps({'choices': [{'delta': {'content': 'word '}}]})}\n\n"
    replies = {
        False: response("application/json", json.dumps(whole)),
        True: response("text/event-stream", f"{chunk * CHUNKS}data: [DONE]\n\n"),
    }

    async def answer(reader, writer):
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                body = json.loads(await reader.readexactly(int(head.split(b"content-length:")[1].split()[0])))
                await asyncio.sleep(body.get("seconds", 0))
                writer.write(replies["stream" in body])
        except asyncio.IncompleteReadError:
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


async def measure(url):
    from toten import Message, OpenAIModel, Request

    messages = [Message(role="system", content="word " * 400), Message(role="user", content="Hello")]

    async def ask(model, **fields):
        async for _ in model.stream(Request("ask", messages, **fields)):
            pass

    async def cpu_ms(times, model, **fields):
        await ask(model, **fields)
        began = time.process_time()
        for _ in range(times):
            await ask(model, **fields)
        return (time.process_time() - began) / times * 1000

    plain = OpenAIModel("m", base_url=url)
    began = time.perf_counter()
    await ask(plain)
    print(f"first request, with the SDK's import  {time.perf_counter() - began:.2f} s")
    print(f"one request                           {await cpu_ms(3000, plain):.2f} ms of CPU")
    priced = OpenAIModel("gpt-4o", provider="openai", base_url=url, stream=False)
    print(f"one request, priced from the list     {await cpu_ms(3000, priced):.2f} ms of CPU")
    print(f"one stream of {CHUNKS:,} chunks            {await cpu_ms(100, plain, wants_deltas=True):.2f} ms of CPU")
    began = time.perf_counter()
    await asyncio.gather(*(ask(plain, options={"seconds": 2}) for _ in range(2000)))
    print(f"2,000 requests of 2 s, all at once    {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        asyncio.run(serve())
    with subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE) as process:
        try:
            asyncio.run(measure(f"http://127.0.0.1:{int(process.stdout.readline())}/v1"))
        finally:
            process.kill()
