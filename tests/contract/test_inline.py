"""The inline send is compiled into programs, with their flags."""

import subprocess

import headers
import pytest

PROGRAM = """
#include <brant/send.h>

struct padded { uint8_t small; uint64_t wide; uint32_t half; };
struct named { uint32_t number; char name[28]; };

int tell_padded(brant_ctx *ctx, brant_ref to, uint64_t value)
{
    struct padded padded = { 1, value, 2 };

    return brant_tell(ctx, to, BRANT_FIRST_USER_ID, &padded, sizeof(padded));
}

int tell_named(brant_ctx *ctx, brant_ref to, uint32_t number)
{
    struct named named;

    named.number = number;
    strcpy(named.name, "a");
    return brant_tell(ctx, to, BRANT_FIRST_USER_ID, &named, sizeof(named));
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
def test_a_payload_with_padding_draws_no_warning(level):
    includes = [f"-I{path}" for path in headers.ROOT.glob("*/include")]
    ended = subprocess.run(["gcc", level, "-Wall", "-Wextra", *includes, "-S", "-o-", "-xc", "-"],
                           input=PROGRAM, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
