"""Each library, set up as its own quick start shows for an OpenAI-compatible server.

Telemetry, tracing and console output are off. A setup gives a function from a goal to its answer, which is async if the
library has an async interface.
"""

from functools import partial

MODEL = "perfect"
KEY = "sk-loopback-0123456789abcdefghijklmnopqrstuvwxyz"  # looks real, so toten pays to keep it out of its traces
QUIET = {
    "AGNO_TELEMETRY": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "NO_PROXY": "127.0.0.1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def toten(url, tools, read_only=False, **settings):
    from toten import AgenticLoop, OpenAIModel, tool

    tools = [tool(each, read_only=True) for each in tools] if read_only else tools
    loop = AgenticLoop(OpenAIModel(MODEL, base_url=url, api_key=KEY), tools, **settings)

    async def answer(goal):
        return (await loop.arun(goal)).output

    return answer


def pydantic_ai(url, tools):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key=KEY)), tools=tools)

    async def answer(goal):
        return (await agent.run(goal)).output

    return answer


def openai_agents(url, tools):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=url, api_key=KEY))
    agent = Agent(name="Assistant", model=model, tools=list(map(function_tool, tools)))

    async def answer(goal):
        return (await Runner.run(agent, goal, max_turns=20)).final_output

    return answer


def langgraph(url, tools):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    graph = create_agent(ChatOpenAI(model=MODEL, base_url=url, api_key=KEY), tools)

    async def answer(goal):
        return (await graph.ainvoke({"messages": [{"role": "user", "content": goal}]}))["messages"][-1].content

    return answer


def agno(url, tools):
    from agno.agent import Agent
    from agno.models.openai.like import OpenAILike

    agent = Agent(model=OpenAILike(id=MODEL, base_url=url, api_key=KEY), tools=tools, telemetry=False)

    async def answer(goal):
        return (await agent.arun(goal)).content

    return answer


def smolagents(kind, url, tools, at_once=1):
    """An agent holds its run's memory, so goals that run at once need one each, built before the clock starts."""
    import smolagents

    model, wrapped = smolagents.OpenAIModel(MODEL, api_base=url, api_key=KEY), list(map(smolagents.tool, tools))
    idle = [getattr(smolagents, kind)(wrapped, model, verbosity_level=smolagents.LogLevel.OFF) for _ in range(at_once)]

    def answer(goal):
        agent = idle.pop()
        try:
            return agent.run(goal)
        finally:
            idle.append(agent)

    return answer


TOTEN = {
    "toten": toten,
    "toten, read-only tools": partial(toten, read_only=True),
    "toten, SQLite store": partial(toten, store="runs.db"),
    "toten, no critic": partial(toten, critic=None),
}
TOOL_CALLING = {
    "pydantic-ai": pydantic_ai,
    "OpenAI Agents SDK": openai_agents,
    "LangGraph": langgraph,
    "Agno": agno,
    "smolagents, tool-calling": partial(smolagents, "ToolCallingAgent"),
}
CODE = {"smolagents, code": partial(smolagents, "CodeAgent")}
LIBRARIES = TOTEN | TOOL_CALLING | CODE
