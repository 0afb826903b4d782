"""`pmem import`, on a small project of each kind of thing that Rasa has."""

import pytest
import yaml

from parlai_pmem.authoring.project import read_project
from parlai_pmem.commands.main import main

DOMAIN = """
slots:
  size: {type: categorical, values: [small, large], mappings: [{type: from_entity, entity: size}]}
  count: {type: float, mappings: [{type: from_entity, entity: number}]}
forms:
  order_form: {required_slots: [size, count]}
responses:
  utter_hours: [{text: "We bake from 7."}]
  utter_faq/nuts: [{text: "Everything may have nuts.", image: nuts.png}]
  utter_ask_size: [{text: "Small or large?"}]
  utter_branch: [{text: "We have a shop in {town}. Do you want directions?"}]
  utter_directions: [{text: "It is by the station."}, {text: "Next to the station."}]
  utter_fine: [{text: "Fine."}]
"""
DATA = """
nlu:
- {intent: hours, examples: "- when do you bake\\n- opening hours"}
- {intent: faq/nuts, examples: [{text: any nuts?}]}
- {intent: yes, examples: "- yes\\n- sure"}
- {intent: no, examples: "- no\\n- nope"}
- {intent: track, examples: "- where is my cake"}
- intent: order
  examples: |
    - a [big](size:large) loaf
    - [3](number) loaves please
- intent: branch
  examples: |
    - are you in [Ely](town)
    - a shop in [the Smoke]{"entity": "town", "value": "London"}?
    - anything in [Hove](town)
- {regex: postcode, examples: "- [A-Z]+"}
rules:
- {rule: hours, steps: [{intent: hours}, {action: utter_hours}]}
- {rule: faq, steps: [{intent: faq}, {action: utter_faq}]}
- {rule: order, steps: [{intent: order}, {action: order_form}, {active_loop: order_form}]}
- {rule: tracking, steps: [{intent: track}, {action: action_track}]}
stories:
- {story: shop, steps: [{intent: branch}, {action: utter_branch}, {checkpoint: asked}]}
- {story: way, steps: [{checkpoint: asked}, {intent: yes}, {action: utter_directions}]}
- {story: no way, steps: [{checkpoint: asked}, {intent: no}, {action: utter_fine}]}
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "domain.yml").write_text(DOMAIN)
    (tmp_path / "data/all.yml").write_text(DATA)
    return tmp_path


def test_it_carries_what_it_can_and_lists_the_rest(project, capsys):
    assert main(["import", str(project)]) == 0
    left_out = capsys.readouterr().out.partition("Not carried over:")[2]
    for each in ("regex 'postcode'", "faq/nuts: image", "action_track", "form order_form"):
        assert each in left_out
    written = yaml.safe_load((project / "pmem/assistant.yaml").read_text())
    assert written["replies"]["hours"]["asked_as"] == ["when do you bake", "opening hours"]
    assert written["replies"]["faq_nuts"]["asked_as"] == ["any nuts?"]
    assert "asked_as" not in written["replies"]["directions"]
    assert written["synonyms"] == {"size": {"large": ["big"]}, "town": {"London": ["the Smoke"]}}
    assert written["tools"]["order_form"]["asked_as"] == ["a {size} loaf", "{count} loaves please"]
    assert written["tools"]["order_form"]["parameters"] == {
        "size": {"values": ["small", "large"], "ask": "Small or large?"},
        "count": {"type": "number"},
    }
    told = {tuple(t.text for t in d.turns) for d in read_project(project / "pmem").dialogs("train")}
    opening = ("a shop in the Smoke?", "We have a shop in London. Do you want directions?")
    assert any(each[:2] == opening and each[-1] == "Fine." for each in told)
    assert main(["check", str(project / "pmem"), "--min-dialogs", "1"]) == 0
    assert main(["import", str(project)]) == 1 and "never written over" in capsys.readouterr().err


def test_examples_alone_become_slot_data(project):
    (project / "domain.yml").unlink()
    assert main(["import", str(project), "--out", str(project / "slots")]) == 0
    turns = [d.turns[0] for d in read_project(project / "slots").with_held_out().dialogs("train")]
    assert ("are you in Ely", (("town", 11, 14),)) in turns and len(turns) == 13


def test_a_fault_names_its_file(project, capsys):
    (project / "data/all.yml").write_text("stories: [{story: no steps}]")
    assert main(["import", str(project)]) == 1
    assert "all.yml: isn't as Rasa writes it: 'steps'" in capsys.readouterr().err
