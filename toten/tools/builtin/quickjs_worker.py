"""A script that evaluates one piece of JavaScript. It has a process of its own so that it can always be ended.

The job comes as JSON on standard input. Printed text goes to standard error, and the outcome to standard output.
"""

import json
import sys

_PRELUDE = """(print, variables) => {
    const plain = (_, v) =>
        typeof v === "bigint" ? (Number.isSafeInteger(Number(v)) ? Number(v) : String(v))
        : typeof v === "number" && !Number.isFinite(v) ? String(v)
        : v instanceof Set ? [...v] : v instanceof Map ? Object.fromEntries(v) : v;
    const json = JSON.stringify, evaluate = eval;
    const shown = v => typeof v === "object" && !(v instanceof Error) ? json(v, plain) : String(v);
    const log = (...values) => { print(values.map(shown).join(" ").toWellFormed() + "\\n") };
    globalThis.console = {log, info: log, warn: log, error: log, debug: log};
    Object.assign(globalThis, JSON.parse(variables));
    let outcome = json({error: "The code's promise never settled"});
    return code => {
        if (code !== undefined) (async () => json({value: await evaluate(code)}, plain))().then(
            value => { outcome = value },
            error => { outcome = json({error: `${shown(error ?? "out of memory")}\\n${error?.stack ?? ""}`}) });
        return outcome;
    };
}"""


def main() -> None:
    job = json.load(sys.stdin.buffer)
    sys.path.append(job["packages"])
    import _quickjs

    def emit(text: str) -> None:
        sys.stderr.buffer.write(text.encode())
        sys.stderr.buffer.flush()

    if sys.platform != "win32":
        import signal

        signal.alarm(int(job["seconds"]) + 5)  # in case toten is killed first
    context = _quickjs.Context()
    context.set_memory_limit(job["memory"])
    context.add_callable("print", emit)
    try:
        run = context.eval(_PRELUDE)(context.get("print"), job["variables"])
        run(job["code"])
        while context.execute_pending_job():
            pass
        outcome = run()
    except (_quickjs.JSException, MemoryError) as error:
        outcome = json.dumps({"error": str(error)})
    sys.stdout.buffer.write(outcome.encode())


if __name__ == "__main__":
    main()
