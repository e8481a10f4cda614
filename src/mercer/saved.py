"""How an estimator states what a model file holds of it, besides its parameters.

A class of Mercer's can be saved if it has ``_saved = fields(...)``. The declarations of its bases count too. It may
also define ``_not_saved``, the attributes to leave out, and ``_after_loading()``, which makes those again and raises
a ValueError if the fields contradict each other.
"""

Fields = dict[str, str]
"""From a field's name in the file to the attribute that holds it."""


def fields(*public: str, **private: str) -> Fields:
    """Public attributes go by their own names, and each private one by a name that stays when it is renamed."""
    # The dot keeps these apart from any parameter, and from any attribute that a user sets.
    return {name: name for name in public} | {f"state.{name}": attribute for name, attribute in private.items()}


def declared(kind: type) -> Fields:
    """The fields of a class and of its bases."""
    return {name: held for base in reversed(kind.__mro__) for name, held in vars(base).get("_saved", {}).items()}
