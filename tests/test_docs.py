"""Runs the manual's examples, page by page. Trainings are cut short, and corpora are stand-ins."""

import io
import json
import re
import shlex
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
import servers
import uvicorn
from domains import write_jsonl, write_kb
from parlai.core.script import SCRIPT_REGISTRY
from releases import write_data_path

from parlai_pmem import Ranker
from parlai_pmem.commands.main import main as pmem
from parlai_pmem.config import flag, options_of
from parlai_pmem.demo.dialogs import demo_corpus
from parlai_pmem.dialogs.readers.jsonl import to_record
from parlai_pmem.leaderboard.spec import read_spec
from parlai_pmem.model_zoo.store import locate
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.serving import server
from parlai_pmem.tagging.config import TaggerConfig

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RANKER, TAGGER = "zoo:pmem/demo/model", "zoo:ssdmn/demo/model"
SHORT = "-tstep {} -vme 20 --short-final-eval true"
DIALOGS = [to_record(dialog) for dialog in demo_corpus().dialogs("train")[:30]]
DIALOGS[0]["id"], DIALOGS[1]["id"] = "17", "order-204"

# Other tests cover these with smaller inputs. Here their flags are only parsed.
NOT_RUN = re.compile(
    r"multiprocessing_|--encoder"  # need CUDA, or a download
    r"|pmem leaderboard"  # takes hours
    r"|bistro/model|pmem teach|models/routine"  # tests/authoring and tests/serving run these
    r"|pmem simulate models/t5"  # needs the real corpus's columns
)
ELSEWHERE = ("pip", "srun", "curl")  # `.ci/run`, SLURM, and the test of the API's example


def blocks(page):
    return BLOCK.findall(page.read_text())


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [[word for word in words if "_THREADS=" not in word] for words in lines if words]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """What a reader who has followed the README has. Later pages use what earlier ones train."""
    folder = tmp_path_factory.mktemp("home")
    write_data_path(folder / "data")
    for name in ("models", "my_folder", "shop"):
        (folder / name).mkdir()
    for name, model in {
        "demo": RANKER,
        "default": RANKER,
        "baseline": RANKER,
        "slots": TAGGER,
    }.items():
        for suffix in ("", ".opt"):
            shutil.copy(f"{locate(model)}{suffix}", folder / f"models/{name}{suffix}")
    (folder / "tools.py").write_text("from parlai_pmem.demo.tools import book, cancel")
    kb = demo_corpus().kb
    write_kb(
        folder / "my_folder/kb.csv", [dict(zip(kb.columns, row, strict=True)) for row in kb.rows]
    )
    for split in ("train", "valid", "test"):
        write_jsonl(folder / f"my_folder/{split}.jsonl", DIALOGS)
    return folder


@pytest.fixture
def reader(home, monkeypatch):
    async def end_at_once(_):
        pass

    listen = server.listen
    monkeypatch.chdir(home)
    monkeypatch.setenv("PARLAI_DATAPATH", str(home / "data"))
    monkeypatch.setattr(server, "listen", lambda host, _: listen(host, 0))
    monkeypatch.setattr(uvicorn.Server, "main_loop", end_at_once)

    def run(program, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 5 + "Hello\n"))
        is_run = not NOT_RUN.search(" ".join([program, *arguments]))
        if program == "parlai" and not is_run and arguments[0] == "interactive":
            run_parlai(*arguments, "-m", "pmem", "-mf", RANKER, is_run=False)
        elif program == "parlai":
            run_parlai(*arguments, is_run=is_run)
        elif program == "pmem":
            with monkeypatch.context() as patched:
                if not is_run:
                    patched.setattr(f"parlai_pmem.commands.{arguments[0]}.run", lambda **_: 0)
                assert (
                    pmem([*arguments, *["--conversations", "5"] * (arguments[0] == "simulate")])
                    == 0
                )
        elif program == "python":
            assert (ROOT / arguments[0]).exists()
        else:
            assert program in ELSEWHERE

    return run


def run_parlai(command, *flags, is_run):
    import_module(f"parlai.scripts.{command}")
    script = SCRIPT_REGISTRY[command].klass
    if not is_run:
        script.setup_args().parse_args(list(flags))
    elif command == "train_model":
        for file in Path().glob(flags[flags.index("-mf") + 1] + "*"):
            shutil.rmtree(file) if file.is_dir() else file.unlink()
        script.main(*flags, *SHORT.format(100 if "shop" in flags else 2).split())
    else:
        script.main(*flags)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, reader, capsys):
    names = {"dialogs": DIALOGS, "search_my_database": lambda arguments: []}
    for language, block in blocks(page):
        if language == "sh":
            for words in commands(block):
                reader(*words)
        elif language == "python":
            capsys.readouterr()
            exec(block, names)
            shown = re.findall(r"^print\(.*\n# (.*)", block, re.MULTILINE)
            assert set(shown) <= set(capsys.readouterr().out.splitlines())
        elif language == "csv":
            Path("shop/kb.csv").write_text(block)
        elif language == "yaml" and block.startswith("replies:"):
            folder = shutil.copytree("my_folder", "edited")
            Path(folder, "assistant.yaml").write_text(block)
            assert pmem(["check", folder]) == 0
        elif language == "yaml":
            Path("mine.yaml").write_text(block)
            read_spec(Path("mine.yaml"))


def test_the_apis_example_gets_the_answer_that_it_shows():
    (_, calls), (_, answer) = blocks(ROOT / "docs/serving.md")[1:3]
    with servers.pmem("serve", RANKER) as running:
        started = {"id": ""}
        for words in commands(calls):
            words[1] = words[1].replace("localhost:8000", running.url).replace("ID", started["id"])
            started = json.loads(subprocess.check_output([*words, "-s", "--noproxy", "*"]))
    shown = json.loads(answer)
    assert started["replies"][0]["text"] == shown.pop("replies")[0]["text"]
    shown["spans"][0]["probability"] = pytest.approx(1, abs=0.01)
    assert {key: started[key] for key in shown} == shown


def test_the_readmes_conversation_is_the_shipped_models():
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in re.search(r"^\| User \|.*?\n\n", PAGES[0].read_text(), re.M | re.S)[0].split(
            "\n"
        )
        if line
    )
    for column, heading in enumerate(header[1:], 1):
        chat = Ranker.load(RANKER).start(
            dict(re.findall(r"(\w+)=(\w+)", heading)), now="2027-03-01"
        )
        for row in rows:
            said = [reply.label for reply in chat.send(row[0])]
            assert "<br>".join(said) == row[column].replace("`", "").replace("\\$", "$")


def option_rows(config):
    rows = {}
    for field in options_of(config):
        default = json.dumps(field.default).strip('"') if field.default != "" else ""
        choices = ", ".join(f"`{each}`" for each in field.metadata.get("choices", ()))
        meaning = field.metadata["help"] + (f" One of {choices}." if choices else "")
        rows[field.name] = f"| `{flag(field.name)}` | {default} | {meaning} |"
    return rows


def test_the_reference_has_each_option_as_the_code_does():
    listed = (ROOT / "docs/options.md").read_text().partition("\n## `-m pmem`")[2].splitlines()
    expected = {row for each in (RankerConfig, TaggerConfig) for row in option_rows(each).values()}
    assert {line for line in listed if line.startswith("| `--")} == expected


@pytest.mark.parametrize("agent", ["pmem", "ssdmn"])
def test_help_fits_a_screen_and_helpall_has_the_rest(agent, capsys):
    shown = {}
    for asking in ("--help", "--helpall"):
        with pytest.raises(SystemExit):
            run_parlai("train_model", "-m", agent, asking, is_run=False)
        shown[asking] = capsys.readouterr().out
    assert len(shown["--help"].splitlines()) < 40 and "--min-dialogs" in shown["--help"]
    assert "--clip-each" in shown["--helpall"] and "--clip-each" not in shown["--help"]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
