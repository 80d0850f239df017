from toten import AgenticLoop, OpenAIModel, Plan, Verdict


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def test_a_chain_of_calls_takes_one_plan_and_one_verdict(serve):
    server = serve([Plan(["a = double(3)", "b = double(a)", "c = double(b)"], "c"), Verdict("approve")])
    result = AgenticLoop(OpenAIModel("any", base_url=server.url), [double]).run("Double 3, three times")
    assert (result.done, result.output, len(server.requests)) == (True, 24, 2)
