"""The build offers what the lists in promised/ say, and nothing else."""

import collections
import re
from pathlib import Path

import built
import headers
import pytest
import record
from contract import shapes

OPTIONS = {"options": "16 grows", "options.name": "0 8 char const*", "options.is_on": "8 1 _Bool"}
HOOKS = {"hooks": "24", "hooks.run": "0 8 void()*", "hooks.reserved": "8 16 void const*[2]"}


def test_the_build_keeps_its_promises_and_makes_no_other():
    complaints = [record.complaint(name, record.read(name), facts)
                  for name, facts in record.present().items()]
    if any(complaints):
        pytest.fail("\n".join(filter(None, complaints)), pytrace=False)


def test_no_two_message_types_share_an_id_or_a_name():
    types = [key.split()[1:] for key in record.read("messages") if key.startswith("message ")]
    counts = collections.Counter(word for pair in types for word in pair)
    assert types and [word for word, count in counts.items() if count > 1] == []


def test_every_function_is_exported_unless_it_is_inline():
    text = "".join(path.read_text() for path in headers.HEADERS)
    declared = set(re.findall(r"^BRANT_API [^;(]*?(brant_\w+)[(;]", text, re.M))
    exported = {key.split()[1] for key in record.read("symbols") if re.match(r"lib[\w-]+ ", key)}
    assert declared == exported


def test_the_headers_have_the_version_of_the_library():
    macros = {name: body for name, _, body in headers.macro_definitions()}
    version = ".".join(macros[name] for name in headers.VERSION_MACROS)
    assert version == built.library_call("brant_version")().decode()


def test_every_sized_call_is_tried_with_other_sizes():
    tried = (Path(__file__).parent / "test_growth.c").read_text()
    calls = re.findall(r"brant_(\w+)_sized", " ".join(record.read("symbols")))
    assert calls and [name for name in calls
                      if not re.search(rf"\({name},|brant_{name}_sized", tried)] == []


@pytest.mark.parametrize("old, changes, words", [
    (OPTIONS, {"options": "24 grows", "options.more": "16 8 uint64_t"}, "run /usr/bin/python3"),
    (OPTIONS, {"options.more": "12 4 uint32_t"}, "where old programs have padding"),
    (OPTIONS, {"options": "24 grows", "options.more": "16 1 _Bool"}, "ends in padding"),
    (OPTIONS, {"options.is_on": "8 4 int"}, "was 8 1 _Bool"),
    (HOOKS, {"hooks.end": "8 8 void()*", "hooks.reserved": "16 8 void*[1]"}, "run /usr/bin/"),
    (HOOKS, {"hooks": "32", "hooks.end": "24 8 void()*"}, "had 24 bytes"),
])
def test_a_struct_may_grow_only_where_old_programs_do_not_notice(old, changes, words):
    assert words in record.complaint("layouts", old, old | changes)


def test_a_removal_is_a_break_and_an_addition_is_to_be_recorded():
    one, two = {"libbrant brant_a": ""}, {"libbrant brant_a": "", "libbrant brant_b": ""}
    assert "brant_b is gone" in record.complaint("symbols", two, one)
    assert record.COMMAND in record.complaint("symbols", one, two)
    assert record.complaint("symbols", two, two) is None


def test_every_command_has_a_promised_output_and_every_object_a_use():
    assert {f"brantctl {name}" for name in shapes.COMMANDS} == {
        key for key in record.read("operation") if re.fullmatch(r"brantctl( \w[\w-]*)+", key)}
    used = set(re.findall(r"\w+", " ".join(shapes.PROMISES.values())))
    assert used - {*shapes.SCALARS, "any", "text"} == set(shapes.OBJECTS)


def test_every_promised_field_is_still_in_the_code():
    """For a field that may be absent, or that no test has brantctl print."""
    paths = [path for layer in ("dataplane", "actors", "remoting", "mgmt")
             for path in (headers.ROOT / layer).rglob("*.[ch]")]
    quoted = set(re.findall(r'"(?:dropped_)?(\w+)(?=\\?")', "".join(map(Path.read_text, paths))))
    assert [f"{name}.{field}" for name, fields in shapes.OBJECTS.items()
            for field in fields if field not in quoted] == []


@pytest.mark.parametrize("command, output, words", [
    ("drain", b'{"draining":true}', "drain.shards is gone"),
    ("drain", b'{"draining":true,"shards":0,"more":1}', "drain.more is not in the list"),
    ("drain", b'{"draining":true,"shards":true}', "drain.shards was integer, and holds True"),
    ("drain", b'{"error":"timeout"}\n[]', "drain was drain, and holds"),
    ("log-level", b'{"level":"info","sources":[{"source":"a"}]}', "log_source.level is gone"),
])
def test_json_that_breaks_its_promise_is_named(command, output, words):
    with pytest.raises(AssertionError, match=words):
        shapes.check_run(["brantctl", "--control", "a.sock", "--json", command], output)
