"""What the values in a mask mean."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from structpred import StructpredError
from structpred_vision.colors import Color, distinct_color

MAX_CLASS_ID = 65_535

_NATURAL_COLORS = {
    "sky": 0x56B4E9,
    "tree": 0x1B7837,
    "road": 0x8E7CC3,
    "grass": 0x9ACD32,
    "water": 0x2145B8,
    "building": 0xC0392B,
    "mountain": 0x8C5A2B,
    "foreground": 0xFFB000,
}


class Legend(BaseModel):
    """What is known of some masks' class ids.

    Attributes:
        names: By id.
        colors: By id, as 0xRRGGBB.
        void: The ids of pixels that have no class.
    """

    model_config = ConfigDict(frozen=True)

    names: dict[int, str] = Field(default_factory=dict)
    colors: dict[int, int] = Field(default_factory=dict)
    void: tuple[int, ...] = ()

    @classmethod
    def restore(cls, state: object, labels: Iterable[object]) -> "Legend":
        """From the `state` in a model file, whose network gives these `labels`."""
        ids = list(labels)
        if not ids or not all(isinstance(k, int) and 0 <= k <= MAX_CLASS_ID for k in ids):
            raise StructpredError("its class ids are damaged")
        try:
            return cls.model_validate(state)
        except ValidationError:
            raise StructpredError("its class table is damaged") from None

    @property
    def classes(self) -> set[int]:
        """The ids that have a name and are not void."""
        return self.names.keys() - set(self.void)

    def name(self, class_id: int) -> str:
        """The class's name, or else its id as text."""
        return self.names.get(class_id, str(class_id))

    def color(self, class_id: int) -> Color:
        """The table's color, or one that suits the name, or one far from those of nearby ids."""
        code = self.colors.get(class_id, _NATURAL_COLORS.get(self.name(class_id)))
        if code is None:
            return distinct_color(class_id)
        return code >> 16 & 255, code >> 8 & 255, code & 255

    def with_void(self, void: Iterable[int]) -> "Legend":
        """A copy in which these ids are void too."""
        return self.model_copy(update={"void": tuple(sorted({*self.void, *void}))})

    def renumbered(self, old: int, new: int) -> "Legend":
        """A copy in which the name and color of the id `old` belong to `new`."""
        return Legend(
            names={new if k == old else k: name for k, name in self.names.items()},
            colors={new if k == old else k: color for k, color in self.colors.items()},
            void=self.void,
        )

    def ids_in(self, other: "Legend") -> dict[int, int] | None:
        """For each class here, the id of its name in `other`; None if the two do not conflict."""
        here, there = (
            {class_id: name.casefold() for class_id, name in legend.names.items()}
            for legend in (self, other)
        )
        id_of = {name: class_id for class_id, name in there.items()}
        ids = {
            k: k if there.get(k) == name else id_of[name]
            for k, name in here.items()
            if name in id_of
        }
        renamed = any(there.get(k, name) != name for k, name in here.items())
        if not renamed and all(old == new for old, new in ids.items()):
            return None
        sources = {new: old for old, new in ids.items()}  # two ids may share a name
        return {old: new for new, old in sources.items()}

    def joined(self, other: "Legend") -> "Legend":
        """Both legends in one. They must not give one id two names."""
        if other == self:
            return self
        self.check_same_names(other, "one folder", "another")
        names, colors = other.names | self.names, other.colors | self.colors
        return Legend(names=names, colors=colors, void=self.void).with_void(other.void)

    def check_same_names(self, other: "Legend", here: str, there: str) -> None:
        """Refuses an id with two names. The message calls the legends `here` and `there`."""
        for class_id in self.names.keys() & other.names.keys():
            if self.names[class_id].casefold() != other.names[class_id].casefold():
                raise StructpredError(
                    f"class {class_id} is {self.names[class_id]!r} in {here} "
                    f"but {other.names[class_id]!r} in {there}"
                )
