"""The planner, the actor and the critic, and their prompts."""
