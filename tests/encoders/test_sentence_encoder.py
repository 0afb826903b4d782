"""The pretrained encoder, and models that answer questions with it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from rankers import corpus_of, system, trained, user

from parlai_pmem import Assistant, InputError, Ranker
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.encoders import bert, eight_bits
from parlai_pmem.encoders.checkpoint import DEFAULT, read_checkpoint
from parlai_pmem.encoders.sentences import SentenceEncoder

CPU = torch.device("cpu")
TEXTS = ["no", "Is there anywhere to leave my bicycle overnight?"]
QUESTIONS = {
    "Card lost.": ["I lost my card", "my card was stolen", "can't find my card anywhere"],
    "Phone lost.": ["I lost my phone", "someone took my phone", "my phone is gone"],
    "We open at nine.": ["when do you open", "what are your hours", "are you open early"],
}


def question_logs():
    return [{"turns": [user(q), system(reply)]} for reply, own in QUESTIONS.items() for q in own]


def vectors(encoder, device=CPU):
    return np.stack([each.vector for each in encoder.read(TEXTS, device)])


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
def test_our_bert_computes_what_transformers_does(kind):
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=9, num_hidden_layers=2, **sizes)
    theirs = transformers.AutoModel.from_config(config).eval()
    ours = bert.load_weights(bert.transformer(config.to_dict()), theirs.state_dict()).eval()
    ids, mask = torch.tensor([[2, 5, 7, 3], [2, 3, 0, 0]]), torch.tensor([[1] * 4, [1, 1, 0, 0]])
    expected = theirs(ids, mask).last_hidden_state[mask > 0]
    torch.testing.assert_close(ours(ids, mask)["hidden_states"][-1][mask > 0], expected)


def test_both_runtimes_give_nearly_one_vector(monkeypatch):
    encoder = SentenceEncoder.named(DEFAULT)
    fast = vectors(encoder)
    monkeypatch.setattr(eight_bits, "IS_AVAILABLE", False)
    cosines = (fast * vectors(encoder)).sum(1)
    assert cosines.min() > 0.97 and fast[0] @ fast[1] < 0.3


@pytest.mark.gpu
def test_a_gpu_gives_nearly_the_same_vector():
    encoder = SentenceEncoder.named(DEFAULT)
    assert (vectors(encoder) * vectors(encoder, torch.device("cuda"))).sum(1).min() > 0.97


def test_a_model_answers_new_wordings_and_declines_other_subjects():
    assistant = Assistant(trained(corpus_of(question_logs()), 0, encoder="auto"))
    assert assistant.start().send("my mobile has gone missing").replies[0].text == "Phone lost."
    assert assistant.start().send("what time do you start?").replies[0].text == "We open at nine."
    assert assistant.start().send("how do I boil an egg").fell_back


def test_a_builders_own_answer_overrides_a_move():
    asked = ["can I talk to a human", "I want a real person", "get me an agent"]
    logs = question_logs() + [{"turns": [user(each), system("Ring us.")]} for each in asked]
    assistant = Assistant(trained(corpus_of(logs), 0, encoder="auto"))
    assert assistant.start().send("let me speak with a person").replies[0].text == "Ring us."


def test_caution_trades_answers_against_mistakes(tmp_path):
    trained(corpus_of(question_logs()), 0, encoder="auto").save(tmp_path / "model")
    declined = [
        Assistant.load(tmp_path / "model", caution=caution).start().send(text).fell_back
        for caution, text in [(0, "my car was towed"), (0.99, "my wallet has gone missing")]
    ]
    assert declined == [False, True]


def test_between_two_likely_questions_it_asks_which(tmp_path):
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, question_logs()[6:])))
    replies = {
        "hours": {"say": "We open at nine."},
        "card": {"say": "Ring the card line.", "asked_as": ["I lost my card", "I lost it"]},
        "phone": {"say": "Ring the phone line.", "asked_as": ["I lost my phone", "I lost it"]},
    }
    (tmp_path / "assistant.yaml").write_text(json.dumps({"replies": replies}))
    conversation = Assistant(trained(read_folder(tmp_path), 100, encoder="auto")).start()
    (which,) = conversation.send("I lost it").replies
    assert which.name == "which"
    second = "card" if which.text.index("card") > which.text.index("phone") else "phone"
    assert conversation.send("the second").replies[0].name == second


def test_no_vector_of_one_users_words_is_stored():
    secret = "my passport number is hidden under the blue vase"
    logs = [*question_logs(), {"turns": [user(secret), system("Card lost.")]}]
    interpreter = trained(corpus_of(logs), 0, encoder="auto").interpreter
    assert (interpreter.exemplars.landmarks @ interpreter.meaning(secret).vector).max() < 0.8


def test_a_model_holds_an_encoder_from_a_folder(tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    shape, tokenizer, weights = read_checkpoint(DEFAULT)
    (folder / "config.json").write_text(json.dumps(shape | {"num_hidden_layers": 1}))
    (folder / "tokenizer.json").write_text(tokenizer, "utf-8")
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    ranker = trained(corpus_of(question_logs()), 0, encoder=str(folder))
    ranker.save(tmp_path / "model")
    shutil.rmtree(folder)
    SentenceEncoder.named.cache_clear()
    assistant = Assistant.load(tmp_path / "model")
    assert assistant.start().send("I have lost the card").replies[0].text == "Card lost."
    assert assistant.start().send("let me speak to a human").needs_person


def test_a_model_works_offline_and_training_says_what_to_do(shell, monkeypatch, tmp_path):
    trained(corpus_of(question_logs()), 0, encoder="auto").save(tmp_path / "model")
    Path(tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, question_logs())))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    program = "from parlai_pmem import Ranker as R; import sys; print(R.load(sys.argv[1]).start().send('card stolen')[0].text)"  # noqa: E501
    assert shell.run("python", "-c", program, tmp_path / "model").stdout == "Card lost.\n"
    done = shell.parlai(
        *f"train_model -m pmem -t response_ranking --dialogs {tmp_path} -mf new".split(),
        check=False,
    )
    assert done.returncode and "Go online once" in done.stderr and "Traceback" not in done.stderr


def test_logs_in_another_language_get_no_english_encoder():
    logs = [{"turns": [user("wann öffnet das Geschäft morgens"), system("Um neun.")]}] * 2
    logs[1] = {"turns": [user("welche Öffnungszeiten haben Sie"), system("Um neun.")]}
    assert trained(corpus_of(logs), 0, encoder="auto", min_dialogs=2).interpreter is None


def test_a_papers_system_refuses_an_encoder():
    with pytest.raises(InputError, match="needs --grounding true"):
        Ranker.config_type(grounding=False, encoder=DEFAULT)
