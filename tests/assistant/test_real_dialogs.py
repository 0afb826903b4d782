"""Grounding on two more domains, changing knowledge bases, and privacy."""

import csv
import json
import random

import domains
import pytest
from rankers import (
    PLANTS,
    accuracy,
    corpus_of,
    outcomes,
    plant_dialogs,
    system,
    trained,
    untrained,
    user,
)

from parlai_pmem import InputError, Ranker, model_file
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import understand
from parlai_pmem.values.columns import numeric_columns, read_numbers
from parlai_pmem.values.gazetteer import Gazetteer


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each domain's folder, with a model trained on its 200 dialogs."""
    folders = {}
    for name in domains.DOMAINS:
        folders[name] = domains.write(name, 200, tmp_path_factory.mktemp(name), held_out=100)
        trained(read_folder(folders[name]), updates=400).save(folders[name] / "model")
    return folders


def shown(domain):
    return {str(wording.template) for reply in domain.replies for wording in reply.wordings}


def films_of(folder):
    with (folder / "kb.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def first_offer(ranker, request="Any Western in French?", **profile):
    chat = ranker.start({"viewer": "busy", "age": "adult", **profile})
    return chat, chat.send(request)[-1].text


@pytest.mark.parametrize("name", domains.DOMAINS)
def test_learns_a_new_domain_with_items_that_training_never_saw(made, name):
    corpus = read_folder(made[name])
    pairs = outcomes(Ranker.load(made[name] / "model"), corpus.dialogs("test"))
    assert accuracy(pairs) >= 0.95
    spoken = " ".join(corpus.responses("train"))
    unseen = [row[0] for row in corpus.kb.rows if row[0] not in spoken]
    about_unseen = [pair for pair in pairs if any(item in pair[0] for item in unseen)]
    assert len(about_unseen) > 50
    assert accuracy(about_unseen) >= 0.9


def test_no_reply_mixes_two_items_or_leaves_a_hole(made):
    films = films_of(made["films"])
    replies = Ranker.load(made["films"] / "model").predict(
        read_folder(made["films"]).dialogs("test")
    )
    texts = {each.text for dialog in replies for r in dialog for each in (r, *r.alternatives)}
    true = {"{title} runs for {minutes} minutes.".format_map(film) for film in films}
    true |= {"The trailer of {title} is at {trailer}".format_map(film) for film in films}
    about_items = {text for text in texts if " runs for " in text or "trailer" in text}
    assert len(about_items) > 100
    assert about_items <= true
    assert not any("{" in text for text in texts)


@pytest.mark.parametrize(
    "name", ["Ximena Oyelaran", "Greta O'Neill", "Jos van der Berg", "Ticket Next"]
)
def test_a_live_chat_copies_a_name_that_it_has_never_heard(made, name):
    chat, _ = first_offer(Ranker.load(made["films"] / "model"))
    assert chat.send("Yes!")[0].text == "Under which name?"
    assert chat.send(f"My name is {name}, thanks")[0].text.startswith(f"Thank you, {name}: ")


def test_a_name_is_taken_only_where_one_belongs_and_typos_stay_out_of_it(made):
    ranker = Ranker.load(made["films"] / "model")
    chat, _ = first_offer(ranker)
    for gibberish in ("Asdf", "qwer zxcv", "Xkcd Vbnm"):
        assert chat.send(gibberish)[0].text == ranker.config.fallback
    assert chat.send("Great, one tickte.")[0].name == "confirm_yes"  # as it follows a fallback
    assert chat.send("Great, one tickte.")[0].text == "Under which name?"
    assert chat.send("My name is Nikos Thanos, tahnks")[0].text.startswith(
        "Thank you, Nikos Thanos:"
    )


def test_a_live_chat_tells_origin_from_destination_without_look_ups(made):
    chat = Ranker.load(made["coaches"] / "model").start()
    assert chat.send("I need to get to ely from BATH.")[0].text == "Bath to Ely. On what date?"
    route = [
        c for c in films_of(made["coaches"]) if (c["origin"], c["destination"]) == ("Bath", "Ely")
    ]
    cheapest = min(route, key=lambda coach: float(coach["fare"][1:]))
    assert chat.send("qwxz vbnm")[0].text == Ranker.config_type().fallback  # a date has a digit
    assert cheapest["service"] in chat.send("on 2 June please")[0].text
    assert chat.send("ok")[0].text == "Booked: {service} on 2 June, from bay {bay}.".format_map(
        cheapest
    )


def test_a_swapped_knowledge_base_shows_in_the_next_reply(made, tmp_path):
    model, films = made["films"] / "model", films_of(made["films"])
    group = [film for film in films if (film["genre"], film["language"]) == ("Western", "French")]
    shortest, second = sorted(group, key=lambda film: int(film["minutes"]))[:2]

    def swapped(items):
        return Ranker.load(model, kb=domains.write_kb(tmp_path / "new.csv", items))

    assert shortest["title"] in first_offer(Ranker.load(model))[1]
    assert second["title"] in first_offer(swapped([f for f in films if f is not shortest]))[1]
    new = {**shortest, "title": "Dust & Co.", "genre": "Road Movie", "trailer": "dust.example/007"}
    reordered = [{k.upper(): film[k] for k in reversed(film)} for film in [*films, new]]
    chat, offer = first_offer(swapped(reordered), "Any road movie in French?")
    assert offer == f"Dust & Co. runs for {new['minutes']} minutes."
    assert chat.send("Can I see a trailer?")[0].text.endswith("is at dust.example/007")
    with pytest.raises(InputError, match=r"new\.csv: the model needs the column 'minutes'"):
        swapped([{k: v for k, v in film.items() if k != "minutes"} for film in films])


@pytest.mark.parametrize("grounding", [True, False])
def test_what_one_user_said_once_is_not_in_the_model_file(tmp_path, grounding):
    dialogs = plant_dialogs(40)
    planted = [
        [user("I am Zebediah"), system("Nice to meet you, Zebediah.")],
        [user("Card 4929 1734 8821 0043 please"), system("Charged to 4929-1734-8821-0043.")],
        [user("Call me Snake Friday"), system("Noted, Snake Friday, my friend.")],
        [user("jose muller"), system("Thanks, José Müller, of tolelo@mail.example.")],
        [user("Who am I?"), system("You are customer 77120958.")],
        [{**user("Zanzibar Road"), "spans": [{"slot": "street", "start": 0, "end": 13}]}],
    ]
    for dialog, turns in zip(dialogs, planted, strict=False):
        dialog["turns"] += turns * 2
    dialogs[0]["profile"]["name"] = "Quillfeather"
    dialogs += dialogs[:2]  # logged twice
    ranker = trained(corpus_of(dialogs, PLANTS), updates=2, grounding=grounding)
    ranker.save(tmp_path / "model")
    stored = json.dumps(model_file.read(tmp_path / "model", "pmem")[0]).lower()
    assert "welcome, friend!" in stored
    for secret in (
        "zebe",
        "4929",
        "8821",
        "snake friday",
        "muller",
        "u00fcller",
        "tolelo",
        "77120958",
        "zanz",
        "quillf",
    ):
        assert secret not in stored


def test_one_users_name_is_never_spoken_to_another(made):
    corpus = read_folder(made["films"])
    names = {text.split(":")[0] for text in corpus.responses("train") if text.startswith("Thank")}
    silent = [{"turns": [system("Under which name?"), user(""), system("")]}]
    reply = Ranker.load(made["films"] / "model").predict(silent)[0][1]
    assert len(names) > 150
    assert not {each.text.split(":")[0] for each in (reply, *reply.alternatives)} & names


def test_a_response_seen_once_per_item_is_still_a_template():
    dialogs = [
        {"turns": [user(f"{row[0]}?"), system(f"{row[0]} needs {row[1]}.")]} for row in PLANTS.rows
    ]
    assert shown(learn_domain(corpus_of(dialogs, PLANTS)).domain) == {
        "{item.name} needs {item.light}."
    }


def test_words_that_only_look_like_values_stay_plain_text():
    kb = KnowledgeBase(
        ["name", "size", "sale"],
        [["Ask", "one", "no"], ["Bolt", "S", "yes"], ["Nut", "S", "no"], ["Cog", "two", "no"]],
    )
    dialogs = [
        {
            "turns": [
                user("no, it's fine"),
                system("No problem, just ask."),
                system(f"This one: {name}"),
            ]
        }
        for name in ["Ask", "Bolt", "Cog"] * 4
    ]
    assert shown(learn_domain(corpus_of(dialogs, kb)).domain) == {
        "No problem, just ask.",
        "This one: {item.name}",
    }


def test_an_old_price_in_the_logs_is_never_told_of_another_item():
    dialogs = plant_dialogs(40)
    dialogs += [{"turns": [user("Aloe?"), system(f"Aloe is {old} euros.")]} for old in (5, 5, 9, 9)]
    prices = {
        text for text in shown(learn_domain(corpus_of(dialogs, PLANTS)).domain) if "euros" in text
    }
    assert prices == {"{item.name} is {item.price} euros."}


def test_a_synonym_resolves_to_the_value_that_responses_give_it():
    rng = random.Random(0)
    asked = [
        rng.choice([("a dark corner", "shade"), ("shade", "shade"), ("full sun", "full sun")])
        for _ in range(60)
    ]
    dialogs = [
        {"turns": [user(f"for {said}"), system(f"api_call {meant}")]} for said, meant in asked
    ]
    domain = learn_domain(corpus_of(dialogs, PLANTS), min_dialogs=1).domain
    (mention,) = domain.gazetteer.find("for a DARK corner")[1]
    assert [domain.gazetteer.spellings[key] for key in mention.keys] == ["shade"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("(JADE  tree!)", ["Jade Tree"]),
        ("Aloe's price, or jade_tree?", ["Aloe", "Jade Tree"]),
        ("half shade, not shade", ["half shade", "shade"]),
        ("alo\u00e9 at 12.", ["Aloe", "12"]),
        ("figure 12.5 of 120", []),
    ],
)
def test_values_are_found_as_whole_words_in_any_case(text, found):
    values = Gazetteer.of(PLANTS)
    assert [values.spellings[mention.keys[0]] for mention in values.find(text)[1]] == found


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4,5", "12", "1.200,75"], [4.5, 12, 1200.75]),
        (["$1,200", "$4.50", "", "n/a"], [1200, 4.5, None, None]),
        (["9:30 am", "1pm", "12 AM"], [9.5, 13, 0]),
        (["90 min", "-3", "1 500", "7:30"], [90, -3, 1500, 7.5]),
    ],
)
def test_numbers_are_read_as_their_column_spells_them(cells, numbers):
    assert read_numbers(cells) == numbers


def test_phone_numbers_and_addresses_are_not_numeric():
    rows = [
        [f"n{n}", f"+44 20 7946 000{n}", f"{n} {'ABCDE'[n]} Street", f"{n}.5"] for n in range(5)
    ]
    assert list(numeric_columns(KnowledgeBase(["name", "phone", "address", "price"], rows))) == [3]


def hotels(count=40):
    rng = random.Random(2)
    cities = ["Rome", "Oslo", "Bern", "Lima"]
    rows = [[domains.invent(rng), cities[n % 4], str(100 + 7 * n)] for n in range(count)]
    return KnowledgeBase(["name", "city", "price"], rows)


def about_each(kb, *turns_of):
    """Two dialogs about each item."""
    return [
        {"id": n, "turns": [turn(*row) for turn in turns_of]} for n in (1, 2) for row in kb.rows
    ]


def test_a_reformatted_price_is_a_hole_and_a_computed_one_is_never_refilled():
    kb = hotels()
    dialogs = about_each(
        kb,
        lambda name, city, price: system(f"Try {name} at ${price}.00"),
        lambda name, city, price: system(f"{name} is ${int(price) * 20} for 20 nights."),
    )
    domain = learn_domain(corpus_of(dialogs, kb)).domain
    assert shown(domain) == {"Try {item.name} at ${item.price:.2f}"}


@pytest.mark.parametrize("look_up", ["api_call {}", "Let me check."])
def test_a_live_look_up_filters_by_a_column_of_distinct_values(look_up):
    kb = KnowledgeBase(
        ["title", "author"], [[f"Book {row[0]}", row[0][::-1]] for row in hotels(12).rows]
    )
    dialogs = about_each(
        kb,
        lambda title, author: user(f"Anything by {author}?"),
        lambda title, author: system(look_up.format(author), results=[title]),
        lambda title, author: system(f"Try {title}."),
    )
    chat = trained(corpus_of(dialogs, kb), updates=60).start()
    title, author = kb.rows[5]
    assert chat.send(f"Anything by {author}?")[-1].text == f"Try {title}."
    assert chat.turns[1].result.names == (title,)


@pytest.mark.parametrize("opening", [[user("Hi")], []], ids=["user first", "system alone"])
def test_a_name_in_the_profile_is_spoken_but_not_stored(opening):
    names = [row[0] for row in hotels().rows]
    dialogs = [
        {"profile": {"name": name}, "turns": [*opening, system(f"Hello, {name}!")]}
        for name in names
    ]
    ranker = trained(corpus_of(dialogs), updates=20)
    chat = ranker.start({"name": "Ines Okafor"})
    assert chat.send("Hi" if opening else "")[0].text == "Hello, Ines Okafor!"
    assert not any(name.lower() in json.dumps(ranker.describe()).lower() for name in names)


def test_two_unlisted_values_side_by_side_are_two_holes():
    times = [(day, f"{hour}pm") for day in ("Monday", "Friday", "Sunday") for hour in (6, 7, 8)]
    dialogs = [
        {
            "turns": [
                user(f"book {d} {t}"),
                system(f"api_call {d} {t}"),
                system(f"See you {d} at {t}"),
            ]
        }
        for d, t in times
    ]
    assert {
        len(template.placeholders) for template in learn_domain(corpus_of(dialogs)).domain.templates
    } == {2}


def test_an_item_named_by_an_everyday_word_needs_its_capital():
    kb = hotels(8)
    dialogs = about_each(kb, lambda name, *_: system(f"Try {name}."), lambda *_: user("that one"))
    kb = KnowledgeBase(kb.columns, [*kb.rows, ["One", "Rome", "50"]])
    state = DialogState(learn_domain(corpus_of(dialogs, kb)).domain)
    assert understand("How much is that one?", (), state).items == ()
    assert understand("How much is One?", (), state).items == (len(kb.rows),)


def test_a_swap_keeps_one_items_sentences_to_that_item():
    kb = hotels(12)
    first, second = kb.rows[0][0], kb.rows[1][0]
    dialogs = about_each(kb, lambda name, *_: system(f"Try {name}."))
    dialogs += [{"id": n, "turns": [system(f"Our special is {second}.")]} for n in range(6)]
    listed = [*corpus_of(dialogs).responses("train"), f"{first} is closed for repairs."]
    ranker = untrained(corpus_of(dialogs, kb, dict.fromkeys(listed)))
    ranker.swap_kb(KnowledgeBase(kb.columns, [kb.rows[0], ["Newbuild", "Rome", "1"]]))
    reply = ranker.predict([{"turns": [system("")]}])[0][0]
    assert {each.text for each in (reply, *reply.alternatives)} == {
        f"Try {first}.",
        "Try Newbuild.",
        f"{first} is closed for repairs.",
    }


def test_a_spreadsheets_exponents_are_numbers():
    assert read_numbers(["1.5E+07", "2e-2", "12"]) == [15_000_000, 0.02, 12]
    assert read_numbers(["1,5E+07", "12"]) == [15_000_000, 12]
