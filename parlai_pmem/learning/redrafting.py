"""Adds what new logs have brought to an assistant.yaml, and leaves each of its lines as it is."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import yaml

from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.learning.domain import Learnt
from parlai_pmem.learning.draft_file import reply_lines, tool_lines
from parlai_pmem.learning.ties import find_ties
from parlai_pmem.learning.written_replies import ReplyParser
from parlai_pmem.replies.assistant_file import AssistantFile, Entry
from parlai_pmem.replies.inventory import ApprovedReply
from parlai_pmem.tracking.domain import Domain

_RECORD = "# Drafted so far, so that what you delete stays deleted:"
_MARK = "# NEW"


class Redraft(NamedTuple):
    text: str
    replies: list[str]  # the names of those that are new
    tools: list[str]


def record(domain: Domain, earlier: Iterable[str] = ()) -> str:
    """The file's last line."""
    drafted = [*domain.tools, *(text for reply in domain.replies for text in reply.logged_as)]
    return f"{_RECORD} {' '.join(sorted({*earlier, *map(_checksum, drafted)}))}\n"


def redraft(file: AssistantFile, learnt: Learnt) -> Redraft:
    """A section that the file lacks stays as drafted, and so has nothing to add to."""
    domain, lines = learnt.domain, [line for _, line in read_lines(file.path)]
    seen = {
        each for line in lines if line.startswith(_RECORD) for each in line.split(":")[1].split()
    }
    replies = list(_new_replies(file, learnt, seen)) if file.replies is not None else []
    listed = {name.text().casefold() for name, _ in file.tools or ()}
    tools = [
        tool
        for name, tool in domain.tools.items()
        if file.tools is not None and name.casefold() not in listed and _checksum(name) not in seen
    ]
    additions = {"replies": list(map(reply_lines, replies)), "tools": list(map(tool_lines, tools))}
    for name, section in reversed(file.sections):
        if entries := additions.get(name.text().lower()):
            _insert(lines, name, section, entries)
    text = "\n".join(line for line in lines if not line.startswith(_RECORD)).rstrip()
    names = [each.name for each in replies], [each.name for each in tools]
    return Redraft(f"{text}\n\n{record(domain, seen)}", *names)


def _new_replies(file: AssistantFile, learnt: Learnt, seen: set[str]) -> Iterator[ApprovedReply]:
    domain, aliases = learnt.domain, learnt.draft.aliases
    parser = ReplyParser(domain, list(learnt.studied))
    written = [parser.parse(*each) for each in file.replies or ()]
    old = {tie.logged_as for own in find_ties(written, domain, aliases).values() for tie in own}
    old |= {logged_as for text, logged_as in aliases.items() if _checksum(text) in seen}
    taken = {each.reply.name for each in written}
    for reply in domain.replies:
        if not any(text in old or _checksum(text) in seen for text in reply.logged_as):
            names = (f"{reply.name}_{n}" if n > 1 else reply.name for n in count(1))
            taken.add(name := next(each for each in names if each not in taken))
            yield replace(reply, name=name)


def _insert(
    lines: list[str], name: Entry, section: Entry, entries: Sequence[Iterator[str]]
) -> None:
    """At the section's top, where they are seen first."""
    node, key = section.node, name.node.start_mark
    if isinstance(node, yaml.MappingNode) and node.flow_style:
        raise section.error(f"can't add to {name.text()} in braces; put each on a line of its own")
    indent = " " * (node.start_mark.column if section.is_mapping else key.column + 2)
    added = []
    for first, *rest in entries:
        added += [_MARK, first, *rest]
    lines[key.line + 1 : key.line + 1] = [indent + line for line in added]


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
