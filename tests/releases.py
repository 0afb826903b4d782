"""A few lines of our own, laid out as each public corpus is released."""

import json

from parlai.core.build_data import mark_done


def write_babi_release(folder):
    (folder / "small").mkdir(parents=True)
    inns = {f"inn_{n}": town for n, town in enumerate(["avon", "bree", "cray", "dale"] * 2)}
    facts = {
        name: [
            f"{name} R_town {town}",
            *(f"{name} R_{c} {name}_{c}" for c in ("phone", "social_media")),
        ]
        for name, town in inns.items()
    }
    numbered = [f"1 {fact}\r\n" for each in facts.values() for fact in each]
    (folder / "personalized-dialog-kb-all.txt").write_text("".join(numbered))
    said = ["yo", "good day", *(f"api_call {town}" for town in inns.values())]
    said += [f"call {name}_{way}" for name in inns for way in ("phone", "social_media")]
    (folder / "personalized-dialog-candidates.txt").write_text(
        "".join(f"1 {text}\r\n" for text in said)
    )
    for suffix in ("trn", "dev", "tst", "tst-OOV"):
        lines = []
        for name, town in (
            list(inns.items())[-1:] if suffix == "tst-OOV" else list(inns.items())[:3]
        ):
            for age, greeting in {"young": "yo", "elderly": "good day"}.items():
                way = "social_media" if age == "young" else "phone"
                dialog = [f"male {age}", f"hi\t{greeting}", f"go to {town}\tapi_call {town}"]
                dialog += [*facts[name], f"<SILENCE>\tcall {name}_{way}"]
                lines += [f"{n} {line}\r\n" for n, line in enumerate(dialog, 1)] + ["\r\n"]
        (folder / f"small/personalized-dialog-task5-full-dialogs-{suffix}.txt").write_text(
            "".join(lines)
        )


def sgd_dialog(number, *services):
    actions = [{"act": "REQUEST", "slot": "port"}, {"act": "GOODBYE", "slot": ""}]
    span = {"slot": "port", "start": 3, "exclusive_end": 7}
    turns = [
        {"speaker": "SYSTEM", "utterance": "Where?", "frames": [{"actions": actions}]},
        {"speaker": "USER", "utterance": "To Køge.", "frames": [{"slots": [span]}]},
    ]
    return {"dialogue_id": f"1_{number}", "services": services, "turns": turns}


def sgd_booking(number, city):
    def acts(name, *slots):
        return [{"act": name, "slot": slot} for slot in slots or [""]]

    text, arguments = f"In {city} tomorrow", {"city": city, "date": "2019-03-02"}
    span = {"slot": "city", "start": 3, "exclusive_end": 3 + len(city)}
    call = {"service_call": {"method": "ReserveTable", "parameters": arguments}}
    frames = [
        ("USER", text, {"slots": [span]}),
        ("SYSTEM", f"A table in {city} tomorrow?", {"actions": acts("CONFIRM", *arguments)}),
        ("USER", "Yes", {"slots": []}),
        (
            "SYSTEM",
            "Booked.",
            {"actions": acts("NOTIFY_SUCCESS"), "service_results": [arguments]} | call,
        ),
    ]
    turns = [{"speaker": who, "utterance": said, "frames": [frame]} for who, said, frame in frames]
    return {"dialogue_id": f"1_{number}", "services": ["Restaurants_1"], "turns": turns}


def write_sgd_calls(datapath, cities=("Køge", "Ribe", "Vejle", "Skagen", "Odense")):
    (folder := datapath / "people/sgd-calls").mkdir(parents=True)
    intents = [{"name": "ReserveTable", "is_transactional": True}]
    dialogs = [sgd_booking(number, city) for number, city in enumerate([*cities] * 20)]
    (folder / "schema.json").write_text(
        json.dumps([{"service_name": "Restaurants_1", "intents": intents}])
    )
    (folder / "dialogues_001.json").write_text(json.dumps(dialogs))
    mark_done(str(folder))


def write_data_path(folder):
    """As if the corpora that the manual trains on had been downloaded."""
    write_babi_release(folder / "personalized-dialog/personalized-dialog-dataset")
    write_sgd_calls(folder)
    turn = {
        "userInput": {"text": "nine"},
        "labels": [{"slot": "people", "valueSpan": {"endIndex": 4}}],
    }
    files = {
        "sgd/dialogues_001.json": [sgd_dialog(number, "Flights_1") for number in range(40)],
        "restaurants8k/train_0.json": [turn] * 20,
        "restaurants8k/test.json": [turn],
    }
    for name, records in files.items():
        (path := folder / "slot-tagging" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(records))
    for corpus in (folder / "personalized-dialog", *(folder / "slot-tagging").iterdir()):
        mark_done(str(corpus))
