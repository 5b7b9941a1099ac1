"""Messages that say the same of different slides or rows, as one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from napari_splice.batch import Failure

_PARTICULARS = re.compile(r"“[^”]*”|\S*[^\s.]\.[A-Za-z]\w+|\d[\d,.]*")


class Group(NamedTuple):
    members: list[str]

    @property
    def text(self) -> str:
        """The first message, and how many more there are."""
        more = len(self.members) - 1
        return self.members[0] + (f" (And {more:,} more like it.)" if more else "")


def group_alike(messages: Iterable[str | Failure]) -> list[Group]:
    """The rarest first, so that many of one kind do not hide one of another."""
    groups = defaultdict(list)
    for message in messages:
        text = kind = message if isinstance(message, str) else message.reason
        if isinstance(message, Failure):
            kind = text.replace(str(message.path), "").replace(message.path.name, "")
        groups[_PARTICULARS.sub("", kind)].append(text)
    return [Group(members) for members in sorted(groups.values(), key=len)]
