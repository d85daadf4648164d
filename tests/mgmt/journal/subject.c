#include "tests/mgmt/journal/subject.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include <brant/module.h>

#include "actors/persistence/memory.h"
#include "tests/support/folder.h"

#define FOLDER_MARK "{dir}"
#define STORY_RECORD_BYTES 20

const brant_journal_backend *backend;
void *store;
_Thread_local brant_error last_error;

static char folder[PATH_MAX];
static uint64_t nonce;

int explained(int rc)
{
	if (rc < 0)
		printf("\n    (%s: %s) ", strerror(-rc), last_error.text);
	return rc;
}

void subject_close(void)
{
	if (store)
		backend->close(store);
	store = NULL;
}

static void clean_up(void)
{
	subject_close();
	if (*folder)
		folder_remove(folder);
	scratch_clear();
}

static const brant_journal_backend *load_backend(void)
{
	const char *path = getenv("BRANT_JOURNAL_MODULE");
	const brant_module *const *entry;
	void *library;

	if (!path)
		return &memory_backend;
	library = dlopen(path, RTLD_NOW);
	if (!library)
		puts(dlerror());
	REQUIRE(library);
	entry = dlsym(library, "brant_module_entry");
	REQUIRE(entry && (*entry)->journal && getenv("BRANT_JOURNAL_URL"));
	return (*entry)->journal;
}

static const char *url_pattern(void)
{
	return getenv("BRANT_JOURNAL_URL") ?: "memory:";
}

static int open_in(const char *subfolder, void **opened)
{
	const char *pattern = url_pattern(), *mark = strstr(pattern, FOLDER_MARK);
	char url[2 * PATH_MAX];

	if (mark)
		snprintf(url, sizeof(url), "%.*s%s/%s%s", (int)(mark - pattern), pattern, folder,
			 subfolder, mark + strlen(FOLDER_MARK));
	return backend->open(&(brant_journal_setup){ sizeof(brant_journal_setup),
						     mark ? url : pattern,
						     BRANT_SECONDS(PATIENCE_S) },
			     opened, &last_error);
}

int subject_open_again(void **other)
{
	return open_in("store", other);
}

void *subject_open_another(void)
{
	void *other = NULL;

	if (!subject_is_durable() || strstr(url_pattern(), FOLDER_MARK))
		REQUIRE(explained(open_in("another", &other)) == 0);
	return other;
}

void subject_reopen(void)
{
	subject_close();
	REQUIRE(explained(subject_open_again(&store)) == 0);
}

void subject_open(void)
{
	if (!backend) {
		backend = load_backend();
		atexit(clean_up);
	}
	clean_up();
	snprintf(folder, sizeof(folder), "%s/brant-journal-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(folder) && getrandom(&nonce, sizeof(nonce), 0) == sizeof(nonce));
	subject_reopen();
}

bool subject_is_durable(void)
{
	return backend != &memory_backend;
}

const char *subject_folder(void)
{
	return folder;
}

const char *own(const char *name)
{
	char *tag = scratch(2 * sizeof(nonce) + strlen(name) + 1);

	sprintf(tag, "%016" PRIx64 "%s", nonce, name);
	return tag;
}

brant_bytes text(const char *string)
{
	return (brant_bytes){ string, strlen(string) };
}

bool same(brant_bytes a, brant_bytes b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static brant_bytes kept(brant_bytes bytes)
{
	return bytes.size ? (brant_bytes){ memcpy(scratch(bytes.size), bytes.data, bytes.size),
					   bytes.size }
			  : (brant_bytes){ "", 0 };
}

brant_history claim(brant_bytes id)
{
	brant_history history = { .id = id };

	REQUIRE(CALL(claim, &history, 1) == 0);
	return history;
}

static bool keep_history(void *argument, const brant_history *history)
{
	*(brant_history *)argument = (brant_history){ kept(history->id), history->epoch,
						      history->last, history->trimmed };
	return true;
}

brant_history history_of(brant_bytes id)
{
	brant_history history = { 0 };

	REQUIRE(CALL(list, id, 1, keep_history, &history) == 0);
	return same(history.id, id) ? history : (brant_history){ .id = id };
}

brant_append numbered(const brant_history *writer, uint64_t first, uint32_t count, const char *tag)
{
	brant_entry *entries = scratch(count * sizeof(*entries));

	for (uint32_t i = 0; i < count; i++) {
		char number[STORY_RECORD_BYTES + 1];

		sprintf(number, "%" PRIu64, first + i);
		entries[i] =
			(brant_entry){ kept(text(number)), { tag, tag ? strlen(tag) + 1 : 0 } };
	}
	/* A backend must set the result even where it is 0. */
	return (brant_append){ writer->id, writer->epoch, first, entries, count, -EINPROGRESS };
}

int put(const brant_history *writer, uint64_t first, uint32_t count, const char *tag)
{
	brant_append append = numbered(writer, first, count, tag);

	return CALL(append, &append, 1) ?: append.result;
}

bool see(void *argument, const brant_stored *stored)
{
	struct seen *seen = argument;
	size_t length = strlen(seen->story);

	seen->last = (brant_stored){ kept(stored->id), stored->sequence, kept(stored->bytes),
				     stored->offset };
	snprintf(seen->story + length, sizeof(seen->story) - length, "%s%.*s", length ? " " : "",
		 (int)MIN(stored->bytes.size, STORY_RECORD_BYTES),
		 (const char *)seen->last.bytes.data);
	return ++seen->count != seen->stop_after;
}

const char *replayed(brant_bytes id, uint64_t from, uint64_t to, uint64_t max)
{
	struct seen *seen = scratch(sizeof(*seen));

	CHECK_EQUAL(CALL(replay, id, from, to, max, see, seen), 0);
	return seen->story;
}

struct seen followed(const char *tag, brant_offset after, unsigned count)
{
	struct seen seen = { .last.offset = after };
	time_t deadline = time(NULL) + PATIENCE_S;

	for (;; usleep(1000)) {
		after = seen.last.offset;
		REQUIRE(CALL(feed, tag, &after, ALL, see, &seen) == 0);
		if (seen.count >= count)
			return seen;
		REQUIRE(time(NULL) < deadline);
	}
}
