"""Support-desk API of a made-up mobile network."""

from typing import Any


def make_tools():
    """Build the tools afresh."""
    subscribers = {
        "5550142": ("ACC-9031", "PLN-K", "SITE-44"),
        "5550177": ("ACC-2658", "PLN-R", "SITE-19"),
        "5550193": ("ACC-7714", "PLN-W", "SITE-86"),
    }
    plans = {
        "PLN-K": ("Kestrel Lite", 17.45, 24),
        "PLN-R": ("Rambler Plus", 31.85, 65),
        "PLN-W": ("Wayfarer Max", 46.25, 140),
    }
    invoices = {
        "ACC-9031": [("INV-611", "March", 19.15, True), ("INV-684", "April", 27.63, False)],
        "ACC-2658": [("INV-702", "March", 38.41, True), ("INV-759", "April", 33.92, True)],
        "ACC-7714": [("INV-830", "March", 71.08, False), ("INV-897", "April", 52.34, True)],
    }
    usage = {"5550142": (13.7, 284), "5550177": (41.3, 619), "5550193": (96.8, 1052)}
    sites = {"SITE-44": ("Fallowmere", None), "SITE-19": ("Grithwick", "INC-350"), "SITE-86": ("Lornbeck", "INC-927")}
    incidents = {"INC-350": ("lightning strike", "18:40", "CREW-6"), "INC-927": ("flooded cabinet", "21:25", "CREW-3")}
    crews = {"CREW-3": ("Perrin Valdacre", "Yarrowfield"), "CREW-6": ("Nessa Thornquill", "Eddlecombe")}
    billing = {"awake": False}

    def fetch(table, key):
        if key not in table:
            raise RuntimeError(f"404 Not Found: {key}")
        return table[key]

    def digits(number):
        return "".join(c for c in str(number) if c.isdigit())

    def getSubscriberByMsisdn(msisdn: str) -> dict[str, Any]:
        """Returns the account, plan code and home cell site of a line.

        @param msisdn the line's phone number
        """
        account, plan, site = fetch(subscribers, digits(msisdn))
        return {"data": {"accountId": account, "line": {"planCode": plan, "homeSiteId": site}}}

    def getTariffPlan(planCode: str) -> dict[str, Any]:
        """Returns a plan's name, fee and allowance.

        @param planCode code in the form PLN-X
        """
        name, fee, gb = fetch(plans, planCode)
        return {"data": {"displayName": name, "monthlyFee": fee, "allowance": {"dataGb": gb}}}

    def listAccountInvoices(accountId: str, unpaidOnly: bool = False) -> list[dict[str, Any]]:
        """Returns an account's invoices, oldest first.

        @param accountId id in the form ACC-0000
        @param unpaidOnly whether to leave out paid invoices
        """
        if not billing["awake"]:
            billing["awake"] = True
            raise RuntimeError("503 Service Unavailable")
        rows = [dict(zip(("invoiceId", "month", "total", "paid"), r, strict=False)) for r in fetch(invoices, accountId)]
        return [r for r in rows if not (unpaidOnly and r["paid"])]

    def getCurrentUsage(msisdn: str) -> dict[str, float]:
        """Returns the data and minutes that a line has used this month.

        @param msisdn the line's phone number
        """
        return dict(zip(("dataGb", "voiceMinutes"), fetch(usage, digits(msisdn)), strict=False))

    def getCellSiteStatus(siteId: str) -> dict[str, Any]:
        """Returns a mast's town and its open incident, if any.

        @param siteId id in the form SITE-00
        """
        return dict(zip(("town", "openIncidentId"), fetch(sites, siteId), strict=False))

    def describeNetworkIncident(incidentId: str) -> dict[str, Any]:
        """Returns an outage's cause and its repair arrangements.

        @param incidentId id in the form INC-000
        """
        cause, eta, crew = fetch(incidents, incidentId)
        return {"rootCause": cause, "repair": {"expectedBy": eta, "crewId": crew}}

    def getFieldCrew(crewId: str) -> dict[str, str]:
        """Returns a repair crew's leader and depot.

        @param crewId id in the form CREW-0
        """
        return dict(zip(("leadEngineer", "depot"), fetch(crews, crewId), strict=False))

    return [
        getSubscriberByMsisdn,
        getTariffPlan,
        listAccountInvoices,
        getCurrentUsage,
        getCellSiteStatus,
        describeNetworkIncident,
        getFieldCrew,
    ]


TOOLS = make_tools()
