"""`toten config`."""

import asyncio
import re
import sys
from typing import Annotated, Any, get_args

import typer
from pydantic_core import to_json
from typer import Argument, Option

from toten.cli import options, saved_profiles
from toten.cli.choose_model import choice
from toten.cli.exits import Exit
from toten.cli.saved_profiles import SavedProfile, ToolCalling, server_of
from toten.errors import UsageError
from toten.models.probe import Support, probe
from toten.models.providers import PROVIDERS, Mode, provider_named
from toten.models.thinking import Level
from toten.models.wire.connection import address_of
from toten.trace.terminal import one_line

config = typer.Typer(invoke_without_command=True)

_Name = Annotated[str, Argument(help="A profile's name.")]
_Profile = Annotated[str | None, Option("--profile", help="A profile's name.")]


@config.callback()
def change(
    context: typer.Context,
    profile: _Profile = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    provider: Annotated[str | None, Option(help="With --base-url, the kind of server, such as ollama.")] = None,
    api_key: Annotated[str | None, Option(help="The key to store; - reads it from standard input.")] = None,
    api_key_env: Annotated[str | None, Option(help="The variable that holds the key.")] = None,
    tool_calling: Annotated[ToolCalling | None, Option(help="How open steps offer tools.")] = None,
    mode: Annotated[Mode | None, Option(help="How to ask for structured replies; found out if not given.")] = None,
    thinking: Annotated[Level | None, Option(help="How hard the model thinks.")] = None,
    context_tokens: Annotated[int | None, Option(min=1, help="The size of the model's context.")] = None,
) -> None:
    """Save a model as a named profile: by the flags or, with none, by answering questions."""
    flags = {name: value for name, value in context.params.items() if value is not None and name != "profile"}
    if context.invoked_subcommand:
        if flags or profile:
            raise UsageError(f"Put the options after `{context.invoked_subcommand}`")
        return
    if api_key and api_key_env:
        raise UsageError("Give --api-key or --api-key-env, not both")
    saved = saved_profiles.load()
    name = profile or saved.default or "default"
    if not flags and not profile:
        name = typer.prompt("Profile", default=name, err=True).strip()
    old = saved.profiles[name].model_dump() if name in saved.profiles else {}
    if api_key == "-":
        flags["api_key"] = sys.stdin.readline()
    saved.profiles[name] = _changed(old, flags or _interview(old))
    saved.default = saved.default or name
    saved_profiles.save(saved)
    typer.echo(f"Saved {one_line(name)} in {saved_profiles.path()}. Try it with `toten config check`.", err=True)


def _interview(old: dict[str, Any]) -> dict[str, Any]:
    def ask(question: str, field: str, fallback: str | None = "") -> str:
        return str(typer.prompt(question, default=old.get(field) or fallback, err=True)).strip()

    typer.echo(f"Providers: {', '.join(PROVIDERS)}", err=True)
    url = ask("Base URL of your own server, or - for a provider", "base_url", "-")
    answers: dict[str, Any] = {"base_url": "" if url == "-" else url}
    answers["model"] = ask("Model, as PROVIDER:NAME" if url == "-" else "The server's name for it", "model", None)
    answers["api_key_env"] = ask("Variable that holds the key, or - for none", "api_key_env", "-").strip("-")
    if not answers["api_key_env"]:
        server = server_of(answers["model"], answers["base_url"])
        kept = old["api_key"] if old and server == SavedProfile(**old).server else None
        question = "Key (empty keeps the stored one)" if kept else "Key (may be empty)"
        typed = typer.prompt(question, default="", show_default=False, hide_input=sys.stdin.isatty(), err=True)
        answers["api_key"] = typed or kept
    kinds = get_args(ToolCalling)
    while answers.get("tool_calling") not in kinds:
        answers["tool_calling"] = ask(f"Tool calling ({' or '.join(kinds)})", "tool_calling", kinds[0])
    return answers


def _changed(old: dict[str, Any], given: dict[str, Any]) -> SavedProfile:
    fields = {**old, **given}
    if "api_key" in given or given.get("api_key_env"):
        fields.update(api_key=given.get("api_key"), api_key_env=given.get("api_key_env"))
    new = saved_profiles.checked(fields)
    inherits_key = any(getattr(new, field) and field not in given for field in ("api_key", "api_key_env"))
    if inherits_key and new.server != SavedProfile(**old).server:
        raise UsageError('The saved key is for another server; give the new one, or --api-key "" for none')
    if new.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", new.api_key_env):
        raise UsageError("--api-key-env takes the name of a variable, such as MY_API_KEY, and not its value")
    if new.provider:
        provider_named(new.provider)
    prefix, _, rest = new.model.partition(":")
    if not (new.base_url or prefix == "local" or (rest and prefix in PROVIDERS)):
        raise UsageError(f"Give the model as PROVIDER:NAME, or give --base-url. Providers: {', '.join(PROVIDERS)}")
    if new.base_url:
        address_of(new.base_url)
    return new


@config.command("list")
def show() -> None:
    """Show the profiles, without their keys. A star marks the default."""
    saved = saved_profiles.load()
    for name, profile in saved.profiles.items():
        fields = profile.model_dump(exclude_none=True, exclude={"model"})
        fields.update({"api_key": "(stored)"} if profile.api_key else {})
        fields.update({"base_url": profile.server} if profile.base_url else {})
        settings = "".join(f"  {field}={value}" for field, value in fields.items())
        typer.echo(f"{'*' if name == saved.default else ' '} {one_line(f'{name}: {profile.model}{settings}', 1000)}")
    typer.echo(saved_profiles.path() if saved.profiles else "No profiles; make one with `toten config`.", err=True)
    if saved.default:
        saved.named(saved.default)


@config.command()
def use(name: _Name) -> None:
    """Make a profile the default."""
    saved = saved_profiles.load()
    saved.named(name)
    saved.default = name
    saved_profiles.save(saved)


@config.command()
def remove(name: _Name) -> None:
    """Delete a profile, and its key."""
    saved = saved_profiles.load()
    saved.named(name)
    del saved.profiles[name]
    saved.default = None if saved.default == name else saved.default
    saved_profiles.save(saved)


@config.command()
def check(
    profile: _Profile = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    tool_calling: Annotated[bool, Option("--tool-calling", help="Try a native tool call too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make one small request, and report what the server supports."""
    support = asyncio.run(probe(choice(model, base_url, profile).model(), tools=tool_calling))
    if as_json:
        typer.echo(to_json(support))
    else:
        typer.echo("\n".join(f"{label:<19}{one_line(text)}" for label, text in _report(support).items()))
    if support.structured is None:
        raise typer.Exit(Exit.PROVIDER)


def _report(support: Support) -> dict[str, str]:
    usage = support.usage
    tools = {True: "native", False: "none; use --tool-calling prompted", None: "not tried; add --tool-calling"}
    return {
        "Model": f"{support.model}, which answered in {support.seconds:.1f} s",
        "Structured replies": support.structured or "none could be read, so this model cannot plan",
        "Streaming": "yes" if support.streams else "no: the reply came in one piece",
        "Reasoning": "yes" if support.thinks else "none reported",
        "Token counts": f"{usage.input_tokens} in, {usage.output_tokens} out" if usage.total_tokens else "not reported",
        "Cost": "unknown" if usage.cost is None else f"${usage.cost:.6f}",
        "Tool calling": tools[support.native_tools],
    }
