"""Worked exchanges for a small model, which follows an example far better than a rule. User and model alternate."""

PROMPTED = (
    "How deep is Lake Orna?",
    '{"name": "lake_depth", "arguments": {"lake": "Orna"}}',
    "lake_depth returned: 64.5",
    '{"name": "final_answer", "arguments": {"value": "Lake Orna is 64.5 metres deep."}}',
    "Is the ferry to Vell running, and the ferry Skua?",
    '{"name": "ferry_to", "arguments": {"place": "Vell"}}',
    "ferry_to returned: Tern",
    '{"name": "is_running", "arguments": {"ferry": "Tern"}}',
    "is_running returned: True",
    '{"name": "is_running", "arguments": {"ferry": "Skua"}}',
    "is_running returned: False",
    '{"name": "final_answer", "arguments": {"value": "The ferry to Vell is running, and Skua is not."}}',
)

CODE = (
    "What is the sum of the cubes of 1 to 5?",
    "```python\nresult = sum(n**3 for n in range(1, 6))\nfinal_answer(result)\n```",
    "How much deeper is Lake Orna than Lake Vell?",
    '```python\norna = lake_depth(lake="Orna")\nvell = lake_depth(lake="Vell")\nfinal_answer(orna - vell)\n```',
)
