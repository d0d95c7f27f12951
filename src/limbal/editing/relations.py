from limbal.editing.attributes import ATTRIBUTES
from limbal.editing.attributes import reach as _reach

FOLLOWS = {name: set(a.follows) for name, a in ATTRIBUTES.items() if a.equation}


def reach(start):  # type: ignore[no-untyped-def]
    return {name: ends for name, ends in _reach(start).items() if name in FOLLOWS}
