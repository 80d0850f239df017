"""`toten trace export` and `view`. They import the viewer only when called, which keeps `list` quick."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic_core import from_json, to_json
from typer import Argument, Option

from toten.cli import options
from toten.cli.trace.selection import is_stored, opened
from toten.errors import UsageError
from toten.trace.atomic import replacing
from toten.trace.lines import Encoder
from toten.trace.stores import default_store_path, find_run, open_store
from toten.trace.terminal import remark


def export(
    run: options.Run = "last",
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page.")] = None,
    jsonl: Annotated[Path | None, Option(metavar="FILE", help="Write the trace, which toten can load again.")] = None,
    store: options.Store = None,
) -> None:
    """Write a run as a page or as JSON Lines. With neither option, the lines go to standard output."""
    from toten.trace.viewer import page

    with opened(store) as runs:
        state = find_run(run, runs)
    for target in filter(None, (html, jsonl)):
        if any(target.expanduser().resolve() == Path(source).expanduser().resolve() for source in (run, str(runs))):
            raise UsageError(f"{target} is where the run is kept; export it to another file")
    if html:
        with replacing(html, 0o600) as file:
            file.write(page(state).encode())
    if jsonl:
        state.save(jsonl)
    if html or jsonl:
        remark(f"Wrote run {state.run_id} to {' and '.join(str(each) for each in (html, jsonl) if each)}")
    else:
        encoder = Encoder()
        for event in state.events:  # in ASCII, which no terminal takes for a command and no shell's encoding spoils
            print(to_json(from_json(encoder.line(event)), ensure_ascii=True).decode())


def view(
    run: Annotated[str | None, Argument(help=f"The run to open first. {options.RUN_HELP}")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. Default: any free one.")] = 0,
    browser: Annotated[bool, Option("--open/--no-open", help="Open a browser, if this is a terminal.")] = True,
    store: options.Store = None,
) -> None:
    """Browse a store in a browser, with live runs updating, until Ctrl-C."""
    import threading
    import webbrowser

    from toten.trace.viewer.server import Viewer

    runs, run_id = open_store(store or default_store_path()), None  # it may start before the first run does
    if run is not None:
        state = find_run(run, runs)
        run_id = state.run_id
        if not is_stored(state, runs):
            runs = open_store(":memory:")
            runs.writer(state.events)
    with runs, Viewer(runs, port) as viewer, suppress(KeyboardInterrupt):
        print(viewer.url(run_id), flush=True)
        remark(f"Serving {runs}. Ctrl-C stops.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[viewer.url(run_id, once=True)], daemon=True).start()
        viewer.serve_forever()
