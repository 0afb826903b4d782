"""From `pmem init` to bookings, by simulated users who speak in the sentences of SGD's users.

    python benchmarks/from_nothing.py FOLDER SGD_FOLDER [valid | test]

Each user wants a table, refuses some offers, answers each question, and corrects what is read
back wrongly. The two splits draw on different halves of the dialogs of Restaurants_1.
"""

import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from measuring import print_table, run

from parlai_pmem import Assistant

SERVICE, TODAY = "Restaurants_1", "2019-03-01"
OURS = {"date": "date", "time": "time", "party_size": "people", "cuisine": "cuisine"}
CONVERSATIONS, MOST_TURNS = 200, 16
ACCEPTS = ("SELECT", "INFORM_INTENT SELECT")


def sentences(folder: Path, half: int) -> dict[str, list[tuple[str, str, str]]]:
    """By their acts, or by the one slot that they give: text, value as said, and as meant."""
    dialogs = [
        dialog
        for path in sorted(folder.glob("dialogues_*.json"))
        for dialog in json.loads(path.read_text())
        if dialog["services"] == [SERVICE]
    ]
    found = defaultdict(list)
    for turn in (t for d in dialogs[half::2] for t in d["turns"] if t["speaker"] == "USER"):
        actions = turn["frames"][0]["actions"]
        first, *others = [each for each in actions if each["act"] == "INFORM"] or [{"slot": ""}]
        is_plain = {each["act"] for each in actions} <= {"INFORM", "NEGATE"}
        if first["slot"] in OURS and not others and is_plain:
            said, meant = first["values"][0], first["canonical_values"][0]
            if meant != "dontcare" and (first["slot"] != "cuisine" or said in turn["utterance"]):
                # A day or a party's size comes alone only in corrections.
                text = re.sub(r"(?i)^no(?:pe)?\b\W*", "", turn["utterance"])
                found[OURS[first["slot"]]].append((text, said, meant))
        else:
            acts = " ".join(sorted({each["act"] for each in actions}))
            found[acts].append((turn["utterance"], "", ""))
    return found


def converse(ranker, pool, seed: int) -> tuple[bool, bool, list[str]]:
    """Whether the right table was booked, whether a wrong one was, and what was said."""
    rng, booked, transcript = random.Random(seed), [], []
    cuisine = rng.choice(["Italian", "Japanese", "Indian"])
    wishes = {slot: rng.choice(pool[slot]) for slot in OURS.values()}
    says = {slot: text for slot, (text, _, _) in wishes.items()}
    says["cuisine"] = says["cuisine"].replace(wishes["cuisine"][1], cuisine)
    goal = {slot: wishes[slot][2] for slot in ("date", "time", "people")}

    def book_table(restaurant, **given):
        booked.append({slot: str(value) for slot, value in given.items()} | {"at": restaurant})
        return {"reference": "T1234"}

    def saying(*acts: str) -> str:
        return rng.choice(pool[rng.choice(acts)])[0]

    conversation = Assistant(ranker, tools={"book_table": book_table}).start(now=TODAY)
    cuisines = {
        row[0]: row[ranker.domain.kb.columns.index("cuisine")] for row in ranker.domain.kb.rows
    }
    acts, refusals, chosen, agreed = ("INFORM_INTENT",), rng.randrange(2), "", False
    text = saying(*acts)
    for _ in range(MOST_TURNS):
        answer = conversation.send(text)
        reply = answer.replies[-1]
        transcript += [text, reply.text]
        if booked:
            break
        asked = [
            slot for slot in says if reply.name == f"ask_{slot}" or f"the {slot}?" in reply.text
        ]
        wrong = [slot for slot in goal if answer.slots.get(slot) != goal[slot]]
        offered = next((name for name in cuisines if name in reply.text), "")
        is_question, agreed = reply.name in ("confirm_table", "confirm"), False
        if asked or (offered and cuisines[offered] != cuisine):
            text, acts = says[asked[0] if asked else "cuisine"], ()
        elif is_question and wrong:
            text, acts = f"No. {says[wrong[0]]}", ()
        elif is_question or reply.name == "confirm_yes":
            acts, agreed = ("AFFIRM",), offered in (chosen, "")
        elif reply.name == "offer" and refusals:
            acts, refusals = ("REQUEST_ALTS",), 0
        elif reply.name == "offer":
            acts, chosen = ACCEPTS, offered
        text = saying(*acts) if acts else text  # after any other reply, it tries again
    is_right = agreed and booked == [goal | {"at": chosen}]
    return is_right, bool(booked) and not is_right, transcript


def main(folder: Path, sgd: Path, split: str = "test") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    seconds = 0.0
    if not (model := folder / "shop/model").exists():
        training = "parlai train_model -m pmem -t response_ranking --dialogs shop -mf shop/model"
        talking = "parlai interactive -mf shop/model --tools shop/tools.py"
        steps = [("pmem init shop", ""), (training, ""), (talking, "Any Indian food?\n")]
        seconds = sum(run(command, folder, typed).seconds for command, typed in steps)
    ranker, pool = Assistant.load(model).ranker, sentences(sgd, half=split == "test")
    outcomes = [converse(ranker, pool, seed) for seed in range(CONVERSATIONS)]
    for _, _, transcript in [each for each in outcomes if not each[0]][: 12 * (split == "valid")]:
        print(*transcript, sep=" | ", file=sys.stderr)
    row = {
        "The three commands, s": seconds or "",
        "Completed": 100 * sum(each[0] for each in outcomes) / CONVERSATIONS,
        "Wrong bookings": sum(each[1] for each in outcomes),
    }
    print_table([row])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), *sys.argv[3:])
