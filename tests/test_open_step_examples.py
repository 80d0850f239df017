import runpy
from pathlib import Path

from toten.testing import ScriptedModel, tool_call


def run(name, *replies):
    model = ScriptedModel(replies)
    runpy.run_path(str(Path(__file__).parent.parent / "examples" / name))["main"](model)
    assert not model.replies


def repeat_the_result(request):
    return request.messages[-1].content


def test_converting_temperatures(capsys):
    there, back = tool_call("celsius_to_fahrenheit", celsius=37), tool_call("fahrenheit_to_celsius", fahrenheit=451)
    run("convert_temperatures.py", there, repeat_the_result, back, repeat_the_result)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["98.6", "232.78"]


def test_primes(capsys):
    checks = [tool_call("is_prime", number=number) for number in (323, 7919)]
    run("primes.py", tool_call("multiply", a=17, b=19), checks, "Only 7919 is.")
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["-> 323", "323}) -> False", "7919}) -> True", "Only 7919 is."])


def test_factorial(capsys):
    run("factorial.py", "```python\nimport math\nfinal_answer(math.factorial(10))\n```")
    assert capsys.readouterr().out.endswith("approved: 3628800\n")
