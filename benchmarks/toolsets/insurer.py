"""Back-office tools of a made-up insurer."""

from typing import Literal, TypedDict


class Cover(TypedDict):
    limit: int
    deductible: int


class Policy(TypedDict):
    kind: str
    annual_premium: int
    cover: Cover
    broker_code: str


class Claim(TypedDict):
    policy_no: str
    status: str
    amount_claimed: int
    adjuster_ref: str


def make_tools():
    """Build the tools afresh."""
    holders = {"okonvale": ["HM-2074"], "tressick": ["MT-5519", "TR-8306"], "dunmarrow": ["BT-6142"]}
    policies = {
        "HM-2074": ("home", 684, 215000, 450, "BK7"),
        "MT-5519": ("motor", 937, 48000, 325, "BK2"),
        "TR-8306": ("travel", 156, 12500, 85, "BK2"),
        "BT-6142": ("boat", 1273, 76000, 910, "BK9"),
    }
    claims = {
        "CL-301": Claim(policy_no="HM-2074", status="approved", amount_claimed=3870, adjuster_ref="ADJ-14"),
        "CL-417": Claim(policy_no="MT-5519", status="disputed", amount_claimed=2146, adjuster_ref="ADJ-52"),
        "CL-588": Claim(policy_no="MT-5519", status="settled", amount_claimed=719, adjuster_ref="ADJ-14"),
        "CL-762": Claim(policy_no="BT-6142", status="approved", amount_claimed=6485, adjuster_ref="ADJ-38"),
    }
    adjusters = {
        "ADJ-14": {"name": "Ilsabet Corrow", "extension": "4471"},
        "ADJ-38": {"name": "Tavin Merrowby", "extension": "6093"},
        "ADJ-52": {"name": "Odalys Fenwright", "extension": "8826"},
    }
    brokers = {"BK2": "Quillhaven Partners", "BK7": "Ashgrove Tern", "BK9": "Saltmere Risk"}
    connected = False

    def row(table, key):
        if key not in table:
            raise LookupError(f"no record for {key!r}")
        return table[key]

    def policy_search(surname: str) -> list[str]:
        """List the policy numbers that a customer holds.

        :param surname: The policyholder's family name.
        """
        return list(holders.get(surname.lower(), []))

    def policy_details(policy_no: str) -> Policy:
        """Read a policy's terms. Amounts are in euros.

        :param policy_no: A policy number, such as AB-1234.
        """
        kind, premium, limit, deductible, broker = row(policies, policy_no.upper())
        cover = Cover(limit=limit, deductible=deductible)
        return Policy(kind=kind, annual_premium=premium, cover=cover, broker_code=broker)

    def claim_list(policy_no: str, status: Literal["approved", "disputed", "settled"] | None = None) -> list[str]:
        """List the numbers of the claims made on a policy.

        :param policy_no: The policy number.
        :param status: Keep only claims in this state.
        """
        row(policies, policy_no.upper())
        return [k for k, c in claims.items() if c["policy_no"] == policy_no.upper() and status in (None, c["status"])]

    def claim_details(claim_no: str) -> Claim:
        """Read one claim.

        :param claim_no: A claim number, such as CL-123.
        """
        return Claim(**row(claims, claim_no.upper()))

    def adjuster_contact(adjuster_ref: str) -> dict:
        """Look up a loss adjuster in the staff directory.

        :param adjuster_ref: The adjuster's reference, as given on a claim.
        """
        nonlocal connected
        if not connected:
            connected = True
            raise ConnectionError("directory connection reset; try again")
        return dict(row(adjusters, adjuster_ref.upper()))

    def broker_name(broker_code: str) -> str:
        """Give the trading name of a broker.

        :param broker_code: The code on the policy.
        """
        return row(brokers, broker_code.upper())

    def payout_estimate(amount_claimed: float, deductible: float) -> float:
        """Work out what would be paid on a claim once the deductible is taken off.

        :param amount_claimed: The loss in euros.
        :param deductible: The policy's deductible in euros.
        """
        return max(0, amount_claimed - deductible)

    return [policy_search, policy_details, claim_list, claim_details, adjuster_contact, broker_name, payout_estimate]


TOOLS = make_tools()
