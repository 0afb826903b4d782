"""`--encoder`, with a tiny transformer that the tests make."""

import shutil

import pytest
import tokenizers
import torch
import transformers
from tagging_helpers import bookings, corpus_of, train, values

from parlai_pmem import InputError, Tagger, parallel

PIECES = ["[UNK]", "[CLS]", "[SEP]", "a", "table", "in", "os", "##lo", "lima", "three", ","]


@pytest.fixture
def encoder(tmp_path):
    ids = {piece: number for number, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    folder = tmp_path / "encoder"
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(PIECES),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=16,
    )
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def test_it_learns_and_the_saved_model_needs_no_folder(encoder, tmp_path):
    tagger = train(corpus_of(bookings(60)), 3, encoder=str(encoder), dialogs_per_update=4)
    tagger.save(tmp_path / "model")
    shutil.rmtree(encoder)
    reloaded = Tagger.load(tmp_path / "model", device="cpu")
    assert reloaded.predict(bookings(3)) == tagger.predict(bookings(3))
    conversation = reloaded.start()
    assert values(conversation.tag("A table in Oslo, please")) == [("Oslo", "city")]
    assert values(conversation.tag("three", {"request": ["time"]})) == [("three", "time")]
    assert conversation.tag("") == []


@pytest.mark.parametrize("rate", [0.0, 0.001])
def test_the_encoder_has_its_own_learning_rate_and_keeps_its_word_table(encoder, rate):
    before = transformers.AutoModel.from_pretrained(encoder).state_dict()
    options = {"encoder": str(encoder), "encoder_learningrate": rate, "encoder_bfloat16": True}
    tagger = train(corpus_of(bookings(8)), 1, **options)
    after = tagger.network.word_encoder.transformer.model.state_dict()
    changed = {name for name in after if not torch.equal(before[name], after[name])}
    assert bool(changed) == bool(rate)
    assert "embeddings.word_embeddings.weight" not in changed


def test_each_token_gets_its_own_piece_even_past_the_encoders_length(encoder, monkeypatch):
    tagger = train(corpus_of(bookings(2)), 0, encoder=str(encoder))
    transformer, chosen = tagger.network.word_encoder.transformer, []
    tagger.start().tag("table " * 40)
    monkeypatch.setattr(transformer, "_encode", lambda ids, _: ids[:, None].expand(-1, 16))
    transformer.register_forward_hook(lambda *call: chosen.extend(call[-1][:, 0].tolist()))
    tagger.start().tag("in  Oslo,\u200b " * 10 + " Lima")
    pieces = [PIECES[int(number)] for number in chosen]
    assert pieces[:3] == ["in", "os", ","] and pieces[-1] == "lima" and pieces.count("os") == 10


def test_an_encoder_without_a_limit_of_length(encoder):
    shape = transformers.XLNetConfig(vocab_size=len(PIECES), d_model=16, n_layer=1, n_head=2)
    transformers.XLNetModel(shape).save_pretrained(encoder)
    tagger = train(corpus_of(bookings(60)), 3, encoder=str(encoder), dialogs_per_update=4)
    assert values(tagger.start().tag("A table in Oslo, please")) == [("Oslo", "city")]


def test_a_frozen_word_table_gets_no_gradient_from_other_processes(encoder, monkeypatch):
    shared = []
    monkeypatch.setattr(parallel, "average_gradients", shared.extend)
    train(corpus_of(bookings(8)), 1, encoder=str(encoder))
    assert shared and all(each.requires_grad for each in shared)


def test_a_folder_without_an_encoder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"--encoder .*: can't be loaded"):
        train(corpus_of(bookings(2)), 0, encoder=str(tmp_path))
