"""`pmem judge MODEL_A MODEL_B`: people compare two models, without knowing which one speaks."""

from pathlib import Path

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.errors import InputError
from parlai_pmem.model_zoo.store import locate
from parlai_pmem.serving import scores as scoring
from parlai_pmem.serving.guards import check_token
from parlai_pmem.serving.judge_api import create_judge_app
from parlai_pmem.serving.panel import Contender, Panel
from parlai_pmem.serving.server import serve
from parlai_pmem.serving.study import goals_from_kb, make_cases, read_goals


def run(
    model_a: Path | None,
    model_b: Path | None,
    scores: Path,
    report: bool,
    profiles: int,
    goals: Path | None,
    seed: int,
    host: str,
    port: int,
    token: str | None,
) -> int:
    if not report:
        if not (model_a and model_b):
            raise InputError("name the two models to compare, or give --report")
        check_token(token, host)
        model_a, model_b = locate(model_a), locate(model_b)
        a = Assistant.load(model_a, device="cpu")
        own = a.ranker.config  # a sentence that only one model says would give it away
        b = Assistant.load(model_b, fallback=own.fallback, no_match=own.no_match, device="cpu")
        rankers = a.ranker, b.ranker
        beliefs = read_goals(goals) if goals else goals_from_kb(rankers)
        cases = make_cases(rankers, beliefs, profiles, seed)
        panel = Panel({"A": Contender(model_a, a), "B": Contender(model_b, b)}, cases, scores)
        serve(create_judge_app(panel, token), host, port)
    print(scoring.report(scoring.read_scores(scores)))
    return 0
