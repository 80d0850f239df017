"""Plan → Act → Critic.

This is the only cycle. Whatever could turn out differently a second time goes through the run's journal, so a resumed
run passes through here from the top, and is answered from its record until it reaches new work.
"""

from toten.phases.actor import Actor
from toten.phases.critic import Critic, Ending, why_not
from toten.phases.planner import Planner
from toten.phases.review import reviewed
from toten.run.hooks import may_stop
from toten.run.run import Run
from toten.types import Status


async def cycle(run: Run, planner: Planner, actor: Actor, critic: Critic) -> Ending:
    """Iterate until the critic has the last word. A limit, a pause or a refusal leaves as `Stopped`."""
    for _ in run.iterations():
        program = await reviewed(run, planner, await planner.plan(run))
        evidence = await actor.act(program)
        ending = await critic.judge(run, evidence)
        if ending and (ending.status is not Status.APPROVED or await may_stop(run, ending.output)):
            return ending
    return Ending(Status.MAX_ITERATIONS, f"No answer was approved in {run.max_iterations} iterations. {why_not(run)}")
