"""A pytest plug-in that puts the longest tests first, so that parallel workers end together."""


def expected_seconds(test):
    mark = test.get_closest_marker("lasts")
    return mark.args[0] if mark else 0


def pytest_collection_modifyitems(items):
    items.sort(key=expected_seconds, reverse=True)
