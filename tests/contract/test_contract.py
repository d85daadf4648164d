"""The build offers what the lists in promised/ say, and nothing else."""

import collections
import re
from pathlib import Path

import built
import headers
import pytest
import record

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
