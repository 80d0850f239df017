"""Back-of-house tools for a made-up restaurant."""

from typing import TypedDict


class Line(TypedDict):
    item: str
    gramsPerPortion: int


class Recipe(TypedDict):
    title: str
    cookMinutes: int
    preparedAt: str
    ingredients: list[Line]


class PantryEntry(TypedDict):
    gramsOnHand: int
    shelf: str
    boughtFrom: str


def make_tools():
    specials = {"monday": "Ember Stew", "wednesday": "Harbour Pie", "friday": "Moss Tart"}
    recipes = {
        "ember stew": (95, "stove", {"lentils": 135, "paprika": 6}),
        "harbour pie": (55, "oven", {"haddock": 165, "butter": 38}),
        "moss tart": (42, "pastry", {"sorrel": 74, "butter": 46}),
    }
    pantry = {
        "lentils": (8350, "D4", "Drywick Mills"),
        "paprika": (615, "A9", "Drywick Mills"),
        "haddock": (4720, "F2", "Gullhaven Fish"),
        "butter": (3180, "F7", "Clovermere Farm"),
        "sorrel": (1290, "C5", "Clovermere Farm"),
    }
    wholesalers = {"drywick mills": "Tuesday", "gullhaven fish": "Saturday", "clovermere farm": "Thursday"}
    rota = {"stove": ("Pilo", "Anneth"), "oven": ("Corvin", "Yselle"), "pastry": ("Marnix", "Odaly")}
    pagers = {"pilo": 731, "anneth": 468, "corvin": 592, "yselle": 847, "marnix": 359, "odaly": 926}
    state = {"synced": False}

    def pick(table, key):
        try:
            return table[key.strip().lower()]
        except KeyError:
            raise ValueError(f"Couldn't find '{key}'") from None

    def getDailySpecial(weekday: str) -> str:
        """Gives the name of the special served on a day of the week.

        :param weekday: e.g. "Sunday"
        """
        return pick(specials, weekday)

    def loadRecipe(dishName: str) -> Recipe:
        """Loads the recipe card for a dish.

        :param dishName: the dish as written on the menu
        """
        minutes, station, lines = pick(recipes, dishName)
        return Recipe(
            title=dishName.title(),
            cookMinutes=minutes,
            preparedAt=station,
            ingredients=[Line(item=k, gramsPerPortion=v) for k, v in lines.items()],
        )

    def checkPantry(ingredient: str) -> PantryEntry:
        """Checks how much of something we have, where it is and who sells it to us.

        :param ingredient: what to look for
        """
        if not state["synced"]:
            state["synced"] = True
            raise RuntimeError("Pantry scales are syncing, try again")
        grams, shelf, seller = pick(pantry, ingredient)
        return PantryEntry(gramsOnHand=grams, shelf=shelf, boughtFrom=seller)

    def nextDeliveryDay(wholesaler: str) -> str:
        """Tells you which day a wholesaler comes next.

        :param wholesaler: the business name
        """
        return pick(wholesalers, wholesaler)

    def whoIsOn(station: str, shift: str = "dinner") -> str:
        """Names the cook working a station.

        :param station: stove, oven or pastry
        :param shift: lunch or dinner
        """
        return pick(rota, station)[pick({"lunch": 0, "dinner": 1}, shift)]

    def pagerFor(staffName: str) -> int:
        """Gives a cook's pager number.

        :param staffName: their first name
        """
        return pick(pagers, staffName)

    def scaleUp(grams: float, portions: int) -> float:
        """Works out the total grams for a batch.

        :param grams: the weight for one portion
        :param portions: how many portions to make
        """
        return grams * portions

    return [getDailySpecial, loadRecipe, checkPantry, nextDeliveryDay, whoIsOn, pagerFor, scaleUp]


TOOLS = make_tools()
