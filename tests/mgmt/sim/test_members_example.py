"""The example of member events and of a router that follows the members."""

import subprocess

from support.nodes import BUILD


def test_the_router_goes_on_without_the_member_that_crashed():
    output = subprocess.check_output([BUILD / "docs/examples/members_test"], text=True, timeout=60)
    assert output.splitlines() == [
        "there are 3 members", "the greeters count 1 1 2 2", "east is down", "east is removed",
        "the greeters count 3 4 5 6"]
