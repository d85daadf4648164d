"""The example of exactly-once delivery."""

from support.nodes import BUILD, run


def test_ten_sales_of_three_take_thirty_from_the_shelf():
    result = run(BUILD / "docs/examples/delivery_test")
    assert (result.returncode, result.stdout) == (0, b"the shelf has given out 30\n"), result.stderr
