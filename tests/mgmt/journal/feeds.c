/* What every backend promises of feeds. */
#include <stdio.h>

#include "tests/mgmt/journal/subject.h"

static const brant_offset beginning;

TEST(a_feed_goes_on_from_any_record)
{
	struct seen first = { 0 }, second = { .stop_after = 1 }, none = { 0 }, all;
	brant_history writer;
	const char *tag;

	subject_open();
	tag = own("tag");
	writer = claim(ID("a"));
	CHECK_EQUAL(followed(tag, beginning, 0).count, 0);
	REQUIRE(put(&writer, 1, 4, tag) == 0 && put(&writer, 5, 1, NULL) == 0 &&
		put(&writer, 6, 1, own("tags")) == 0 && put(&writer, 7, 1, tag) == 0);
	all = followed(tag, beginning, 5);
	CHECK_TEXT(all.story, "1 2 3 4 7");
	CHECK_EQUAL(CALL(feed, tag, &beginning, 2, see, &first), 0);
	CHECK_TEXT(first.story, "1 2");
	CHECK_EQUAL(CALL(feed, tag, &first.last.offset, ALL, see, &second), 0);
	CHECK_TEXT(second.story, "3");
	CHECK_TEXT(followed(tag, second.last.offset, 2).story, "4 7");
	CHECK_EQUAL(CALL(feed, tag, &beginning, 0, see, &none), 0);
	CHECK_EQUAL(CALL(feed, tag, &all.last.offset, ALL, see, &none), 0);
	CHECK_EQUAL(none.count, 0);

	CHECK_EQUAL(CALL(trim, writer.id, 3), 0);
	CHECK_TEXT(followed(tag, first.last.offset, 2).story, "4 7");
	CHECK_EQUAL(CALL(feed, tag, &beginning, 1, see, &none), 0);
	CHECK_TEXT(none.story, "4");
	CHECK_EQUAL(CALL(trim, writer.id, ALL), 0);
	CHECK_EQUAL(followed(tag, all.last.offset, 0).count, 0);
	CHECK_EQUAL(put(&writer, 8, 1, tag), 0);
	CHECK_TEXT(followed(tag, all.last.offset, 1).story, "8");
}

TEST(a_record_is_in_the_feed_of_each_of_its_tags)
{
	char tags[BRANT_TAGS_MAX][BRANT_TAG_MAX + 1];
	brant_entry entry = { text("tagged"), { tags, sizeof(tags) } };
	brant_append append = { .epoch = 1, .first = 1, .entries = &entry, .count = 1 };

	subject_open();
	for (int i = 0; i < BRANT_TAGS_MAX; i++)
		sprintf(tags[i], "%s%0*d", own(""), (int)(BRANT_TAG_MAX - strlen(own(""))), i);
	append.id = claim(ID("a")).id;
	CHECK_EQUAL(CALL(append, &append, 1) ?: append.result, 0);
	for (int i = 0; i < BRANT_TAGS_MAX; i++)
		CHECK_TEXT(followed(tags[i], beginning, 1).story, "tagged");
	CHECK_EQUAL(CALL(trim, append.id, 1), 0);
	for (int i = 0; i < BRANT_TAGS_MAX; i++)
		CHECK_TEXT(followed(tags[i], beginning, 0).story, "");
}

TEST(an_offset_from_elsewhere_is_refused)
{
	struct seen seen = { 0 };
	brant_history writer;
	brant_append append;
	brant_offset offset;
	void *other;

	subject_open();
	writer = claim(ID("a"));
	REQUIRE(put(&writer, 1, 1, own("tag")) == 0);
	memset(&offset, 0xff, sizeof(offset));
	CHECK_EQUAL(backend->feed(store, own("tag"), &offset, ALL, see, &seen, &last_error),
		    -ERANGE);
	other = subject_open_another();
	if (!other)
		return;
	offset = followed(own("tag"), beginning, 1).last.offset;
	writer.id = ID("b");
	CHECK_EQUAL(backend->claim(other, &writer, 1, &last_error), 0);
	append = numbered(&writer, 1, 3, own("tag"));
	CHECK_EQUAL(backend->append(other, &append, 1, &last_error), 0);
	CHECK_EQUAL(backend->feed(other, own("tag"), &offset, ALL, see, &seen, &last_error),
		    -ERANGE);
	CHECK_EQUAL(seen.count, 0);
	backend->close(other);
}
