"""Seeded properties of the plan language."""

import asyncio
import json
import math
import random
import warnings

import pytest

from tests.support.plans import run_plan, value_of
from toten import Plan, tool
from toten.plan.check import check
from toten.plan.expressions import Vocabulary
from toten.plan.nodes import PlanError, Reach
from toten.plan.operations import FUNCTIONS, METHODS
from toten.tools.toolset import Tools

QUICK_AND_LONG = [pytest.param(range(1), id="quick"), pytest.param(range(1, 16), id="long", marks=pytest.mark.slow)]
NAMES = {"n": 7, "f": 2.5, "s": "Ab, c", "xs": [3, 1, 2], "d": {"a": 1, "b": 5}, "e": []}

# In a form, <N>, <S>, <L>, <D> and <B> stand for a number, a string, a list, a dict and a boolean, and <A> for any.
LEAVES = {"N": "0 1 -2 3 0.5 n f", "S": "'' 'a' '12' s", "L": "xs e [1,1] [0]", "D": "d {}", "B": "True False None"}
FORMS = {
    "N": """<N> + <N>; <N> - <N>; <N> * <N>; <N> / <N>; <N> // <N>; <N> % <N>; <N> ** 2; -<N>; abs(<N>); round(<N>)
        round(<N>, 1); int(<A>); float(<A>); len(<A>); sum(<L>); max(<L>); min(<N>, <N>); min(<L>, default=<A>)
        <L>[<N>]; <D>[<S>]; <D>['a']; <D>.get(<S>, <A>); <S>.count(<S>); <S>.find(<S>); <L>.index(<N>); <N> & <N>
        max(<L>, key=lambda x: -x); next((x for x in <L> if x > <N>), <A>); next(1 / x for x in <L>)
        math.floor(<N>); math.sqrt(<N>); divmod(<N>, <N>)[1]; sum(x * y for x in <L> for y in <L> if x != y)""",
    "S": """<S> + <S>; <S> * 2; <S>[<N>:]; <S>[::-1]; <S>.upper(); <S>.strip(<S>); <S>.replace(<S>, <S>); str(<A>)
        <S>.join(map(str, <L>)); f"{n:>4}|{f:.2f}|{s!r}" + <S>; '%s/%d' % (<S>, <N>); '{1}{0:.1f}'.format(<N>, <S>)
        format(<N>, ',.2f'); json.dumps(<A>); <S>.title().zfill(4); repr(<A>); max(<D>, key=d.get)""",
    "L": """[<N>, <N>]; <L> + <L>; <L> * 2; <L>[1:]; [*<L>, <N>]; sorted(<L>); sorted(<L>, reverse=True); list(<A>)
        [x + <N> for x in <L>]; [x for x in <L> if <B>]; list(range(len(<L>))); list(reversed(<L>)); <S>.split()
        [a * b for a, b in zip(<L>, <L>)]; [i + x for i, x in enumerate(<L>, 1)]; list(<D>.values())
        sorted(set(<L>) | {<N>}); sorted(set(<L>) - set(<L>)); list(filter(None, <L>)); list((<N>, <N>))
        [v for k, v in <D>.items()]; json.loads(json.dumps(<L>)); [n for n in <L>] + [n]; sum([<L>, <L>], [])""",
    "D": """{'a': <N>, <S>: <N>}; {**<D>, 'c': <N>}; <D> | <D>; {str(x): x for x in <L>}; dict(zip(<S>, <L>))
        dict(a=<N>)""",
    "B": """<N> < <N>; <N> <= <N> < <N>; <A> == <A>; <A> != <A>; <N> in <L>; <S> in <S>; <S> not in <D>; not <A>
        <A> is None; any(x > <N> for x in <L>); all(1 / x for x in <L>); any(<L>); bool(<A>); <S>.startswith(<S>)
        isinstance(<A>, (int, list)); any(y for x in <L> for y in [x - 1, 1 / x])""",
}
OF_ANY_KIND = ["<@> if <B> else <@>", "<@> or <@>", "<B> and <@>", "same(<@>)", "read(<@>)", "[<@>, <A>][0]"]


def same(value):
    return value


@tool(read_only=True)
async def read(value):
    return value


def expression(dice, kind="A", depth=3):
    if kind == "A" or dice.random() < 0.02:  # now and then, a value of the wrong kind
        kind = dice.choice("NSLDB")
    if not depth or dice.random() < 0.15:
        return f"({dice.choice(LEAVES[kind].split())})"
    forms = OF_ANY_KIND if dice.random() < 0.25 else FORMS[kind].replace("\n", ";").split(";")
    form = dice.choice(forms).strip().replace("@", kind)
    for hole in "NSLDBA":
        while f"<{hole}>" in form:
            form = form.replace(f"<{hole}>", expression(dice, hole, depth - 1), 1)
    return f"({form})"


def in_python(source):
    with warnings.catch_warnings(action="ignore"):
        try:
            return repr(eval(source, {**NAMES, "math": math, "json": json, "same": same, "read": same}))
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, StopIteration, RuntimeError):
            return None


@pytest.mark.parametrize("seeds", QUICK_AND_LONG)
def test_the_evaluator_agrees_with_python(seeds):
    for dice in map(random.Random, seeds):
        worked = 0
        for source in [expression(dice) for _ in range(500)]:
            result, expected = run_plan(source, tools=TOOLS, context=NAMES), in_python(source)
            # The checker may refuse a branch that cannot work, though Python happens not to take it.
            untaken = result.state.iterations[0].problems and any(
                w in source for w in (" if ", " or ", " and ", " for ")
            )
            assert untaken or (repr(result.output) if result.done else None) == expected, source
            worked += result.done
        assert worked > 300


TOOLS = Tools([same, read])
TOKENS = """if else for in not and or lambda await yield async import None ** := f' f"{ ''' 1 0x 1e999 1j b'' ...
    a n xs d same read ask attempt again key= default= .a a= math json"""
WORDS = [*"()[]{}()[],,..::==+-*/%<>'\"\\\n\t #@!;\0\ud800é😀", *TOKENS.split(), *FUNCTIONS, *METHODS]
VALUES = """0 -1 2.5 10**30 math.inf '' 'a' '{' '%' None [] [1] [[1,2]] (1,'a') {1} {} {'a':1} same(1) ask('q')
    *[1] *1 key=len"""


def mangled(dice):
    if dice.random() < 0.2:
        return "".join(dice.choices(WORDS, k=dice.randrange(12)))
    if dice.random() < 0.5:
        receiver, *arguments = dice.choices(VALUES.split(), k=dice.randint(1, 4))
        name = dice.choice([*FUNCTIONS, *METHODS, "ask", "attempt", "again", "map", "filter", "isinstance"])
        return f"{f'({receiver})' * name.startswith('.')}{name}({', '.join(arguments)})"
    text = expression(dice)
    for _ in range(dice.randrange(3)):
        at = dice.randrange(len(text) + 1)
        text = text[:at] + dice.choice(WORDS) + text[at + dice.randrange(4) :]
    return text


@pytest.mark.filterwarnings("ignore:::<plan>")
@pytest.mark.parametrize("seeds", QUICK_AND_LONG)
def test_any_text_gives_a_plan_or_a_plan_error(seeds):
    vocabulary = Vocabulary(TOOLS.snapshot.by_alias, {"ask": Reach.READS})
    names = [f"{name} = {value!r}" for name, value in NAMES.items()]
    for dice in map(random.Random, seeds):
        passed = 0
        for _ in range(1200):
            lines = [*names, dice.choice(["", "a = ", "a, b = ", "n += "]) + mangled(dice)]
            try:
                check(Plan.model_construct(steps=lines, answer=dice.choice([None, "n"]), texts=()), vocabulary, {})
            except PlanError as error:
                assert str(error).encode()
                continue
            passed += 1
            if "ask" not in lines[-1] and "\ud800" not in lines[-1]:
                assert run_plan(*lines, "1", tools=TOOLS).state.model_dump_json()
        assert 50 < passed < 1000


@pytest.mark.parametrize("seeds", QUICK_AND_LONG)
def test_effects_keep_their_order_and_reads_see_them_under_any_timing(seeds):
    written = []

    async def dawdle():
        for _ in range(dice.randrange(6)):
            await asyncio.sleep(0 if dice.random() < 0.97 else 0.001)

    async def write(value: int) -> int:
        await dawdle()
        written.append(value)
        await dawdle()
        return value

    @tool(read_only=True)
    async def look(value: int = 0) -> int:
        await dawdle()
        return len(written) + value

    forms = """write(#); look(); look(@); write(@); write(look()); look(write(#)); [look(), write(#), look()][2]
        sum([look(x) for x in range(3)]); sum([write(x) + look() for x in range(3) if look(x) % 2]); look() + look(@)
        write(#) if look() % 2 else look(); look() and write(#); int(any(write(x) > 1 for x in range(5)))"""
    for seed in seeds:
        dice = random.Random(seed)
        for _ in range(25):
            steps = ["s0 = 0"]
            for index in range(1, 12):
                form = dice.choice(forms.replace("\n", ";").split(";")).strip()
                steps.append(f"s{index} = " + form.replace("#", str(index)).replace("@", f"s{dice.randrange(index)}"))
            answer = f"[{', '.join(f's{index}' for index in range(12))}]"
            in_order = []
            python = {
                "write": lambda v, log=in_order: log.append(v) or v,
                "look": lambda v=0, log=in_order: len(log) + v,
            }
            exec("\n".join(steps), python)
            written.clear()
            assert (value_of(*steps, answer, tools=[write, look]), written) == (eval(answer, python), in_order), steps
