"""Help, the manual pages and completion, for every command that there is."""

import re
import shlex

import pytest
from support.nodes import BUILD, run

BRANTCTL = BUILD / "brantctl"

# So that parallel workers do not each make the module's fixture.
pytestmark = pytest.mark.xdist_group("help")


def text_of(*command):
    result = run(*command)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.decode()


@pytest.fixture(scope="module")
def helps():
    listing = text_of(BRANTCTL, "--help").split("Commands:\n")[1].split("\n\n")[0]
    names = [line[2:20].strip() for line in listing.splitlines()]
    return {name: text_of(BRANTCTL, "help", *name.split()) for name in names}


def test_every_command_explains_its_options_and_has_examples_that_parse(helps):
    forms = {}
    for name, text in helps.items():
        usage, rest = text.split("\n", 1)
        prose, examples = rest.split("Examples:\n")
        for option, value in re.findall(r"\[(--[\w-]+)( \[| |)", usage):
            assert option in prose, f"{name} does not explain {option}"
            assert forms.setdefault(option, value) == value, f"{option} has two forms"
        calls = [shlex.split(call) for call in re.findall(r"brantctl ([^|<>)\n#&]*)", examples)]
        assert any(name in " ".join(call) for call in calls), name
        for call in calls:
            # With --help it reads the whole line, and runs nothing.
            assert text_of(BRANTCTL, *call, "--help").startswith("Usage: brantctl ")


@pytest.mark.parametrize("arguments, advice", [
    (["confg", "show"], "did you mean 'config'?"),
    (["config", "shwo"], "did you mean 'config show'?"),
    (["help", "legder"], "did you mean 'ledger'?"),
    (["events", "--folow"], "did you mean '--follow'?"),
    (["module"], "takes list, load"),
    (["ledger", "--\x1b[2J"], "unknown option '--?[2J'"),
])
def test_a_typo_gets_a_suggestion(arguments, advice):
    result = run(BRANTCTL, *arguments)
    assert result.returncode == 2 and advice in result.stderr


def test_the_pages_render_and_name_everything(helps):
    def page(name):
        return text_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n",
                       BUILD / "mgmt" / name)

    manual = page("brantctl.1")
    for text in helps.values():
        assert text.split("\n")[0].removeprefix("Usage: brantctl ") in manual
    manual = page("brantd.8")
    for flag in re.findall(r"^ +(?:-., )?(--[a-z-]+)", text_of(BUILD / "brantd", "--help"), re.M):
        assert flag in manual or flag in ("--help", "--usage", "--version")
    manual = page("brant.conf.5")
    for key in re.findall(r"^\| `(.*?)`", text_of(BUILD / "brantd", "--list-keys"), re.M):
        assert f"{key} =" in manual


@pytest.mark.parametrize("line, offered", [
    ("brantctl --control a.sock --json memb", "members"),
    ("brantctl config ", "check show reload"),
    ("brantctl help journal ex", "export"),
    ("brantctl journal feed tag --f", "--follow"),
    ("brantctl --timeout ", ""),
    ("brantctl tell ", ""),
    ("brantd --set memory.b", "memory.budget="),
    ("brantd --key", "--key-file"),
])
def test_bash_completes(line, offered):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '"_$1"; echo "${COMPREPLY[*]}"')
    assert text_of("bash", "-c", script, BUILD / "mgmt/brantctl.bash",
                   *line.split(" ")).strip() == offered
