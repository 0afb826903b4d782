"""Gets the user's profile for `parlai interactive`: from a flag, or by asking."""

from collections.abc import Mapping, Sequence

from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError

Known = Mapping[str, Sequence[str]]  # each attribute, and the values that training saw

_SHOWN_VALUES = 30


def parse_flag(text: str) -> dict[str, str]:
    profile = {}
    for pair in filter(str.strip, text.split(",")):
        attribute, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{pair.strip()!r:.80} must be written attribute=value")
        profile[attribute.strip()] = value.strip()
    return profile


def list_attributes(known: Known) -> None:
    if known:
        print("The model knows these profile attributes:")
    for attribute, values in known.items():
        more = ", ..." if len(values) > _SHOWN_VALUES else ""
        print(f"  {attribute}: {', '.join(values[:_SHOWN_VALUES])}{more}")


def ask(known: Known) -> dict[str, str]:
    profile: dict[str, str] = {}
    for attribute in known:
        try:
            answer = input(f"Your {attribute} (Enter to skip): ").strip()
        except EOFError:
            break
        if "=" in answer:  # the whole profile at once, as the flag takes it
            return profile | parse_flag(answer)
        profile[attribute] = answer
    return profile


def point_out_unseen(profile: Mapping[str, str], known: Known) -> None:
    for attribute, value in profile.items():
        if value and name_key(value) not in known[name_key(attribute)]:
            print(f"Training never saw {attribute}={value}: only the knowledge base can match it.")
