"""Writes a domain's replies, tools and synonyms as assistant.yaml."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from parlai_pmem.learning.approval import DAYS
from parlai_pmem.replies.inventory import ApprovedReply, Condition
from parlai_pmem.text.tokens import has_letters
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import normal

_HEADER = """\
# All that this assistant may say and do. Edit it, run `pmem check`, and train.
#   Reword a reply under `say`, and keep its `logged_as`, which names the turns that teach it.
#   To merge two, move one's `logged_as` lines to the other. To drop one, delete it.
#   To add one, give it a `say`, and some questions under `asked_as`.
"""
_PLAIN = re.compile(r"[^\W\d][\w .]*\w|\w")


def draft_text(domain: Domain) -> str:
    sections = {
        "replies": [line for reply in domain.replies for line in reply_lines(reply)],
        "tools": [line for tool in domain.tools.values() for line in tool_lines(tool)],
        "synonyms": list(_synonyms(domain)),
        "repairs": [f"{name}: {_text(text)}" for name, text in domain.repairs.items()],
    }
    return _HEADER + "".join(
        f"\n{name}:\n" + "".join(f"  {line}\n" for line in lines)
        for name, lines in sections.items()
        if lines
    )


def reply_lines(reply: ApprovedReply) -> Iterator[str]:
    yield f"{_word(reply.name)}:  # logged {reply.uses:,} time{'s' * (reply.uses != 1)}"
    if len(reply.wordings) == 1 and not reply.wordings[0].condition:
        yield f"  say: {_text(str(reply.wordings[0].template))}"
    else:
        yield "  say:"
        for template, condition in reply.wordings:
            yield f"    - text: {_text(str(template))}"
            profile = {
                k.removeprefix("profile."): v
                for k, v in condition.items()
                if k.startswith("profile.")
            }
            others = {k: v for k, v in condition.items() if not k.startswith("profile.")}
            yield from (
                f"      {name}: {_mapping(each)}"
                for name, each in (("for", profile), ("when", others))
                if each
            )
    if reply.condition:
        yield f"  when: {_mapping(reply.condition)}"
    yield from (
        f"  {name}: {_words(own)}"
        for name, own in (("asks", reply.asks), ("confirms", reply.confirms))
        if own
    )
    if len(reply.logged_as) == 1:
        yield f"  logged_as: {_text(reply.logged_as[0])}"
    else:
        yield from ("  logged_as:", *(f"    - {_text(each)}" for each in reply.logged_as))


def tool_lines(tool: Tool) -> Iterator[str]:
    remark = "  # searches the knowledge base, and needs no function" * tool.searches_kb
    yield f"{_word(tool.name)}:{remark}"
    yield f"  confirm: {json.dumps(tool.commits)}"
    if tool.parameters:
        yield "  parameters:"
        yield from (f"    {_word(each.name)}: {_parameter(each)}" for each in tool.parameters)


def _parameter(parameter: Parameter) -> str:
    settings = {"from": parameter.sources}
    if parameter.default is not None:
        settings["default"] = [
            {v: k for k, v in DAYS.items()}.get(parameter.default, parameter.default)
        ]
    if not parameter.is_required:
        settings["required"] = ["false"]
    return _mapping(settings)


def _synonyms(domain: Domain) -> Iterator[str]:
    """A value such as 2 or "yes" stands under its slot, as it tells nothing by itself."""
    ways: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for way, slot, value in domain.synonyms:
        is_telling = (
            has_letters(value)
            and normal(value) not in ("true", "false")
            and value not in domain.slot_numbers
        )
        ways["" if is_telling else slot][value][way] = None
    for slot, values in sorted(ways.items()):
        yield from [f"{_word(slot)}:"] * bool(slot)
        for value, own in sorted(values.items()):
            yield f"{'  ' * bool(slot)}{_word(value)}: [{', '.join(map(_word, own))}]"


def _mapping(condition: Condition | Mapping[str, Sequence[str]]) -> str:
    return (
        "{"
        + ", ".join(f"{_word(name)}: {_words(values)}" for name, values in condition.items())
        + "}"
    )


def _words(words: Sequence[str]) -> str:
    return _word(words[0]) if len(words) == 1 else f"[{', '.join(map(_word, words))}]"


def _word(word: str) -> str:
    return word if _PLAIN.fullmatch(word) or (word.isdecimal() and word[0] != "0") else _text(word)


def _text(text: str) -> str:
    """JSON's strings are YAML's too, but for the characters that YAML won't have unescaped."""
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", quoted
    )
