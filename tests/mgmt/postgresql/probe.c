/*
 * journal_probe MODULE.so URL TIMEOUT_MS opens a store, and makes one call for each line of input.
 * It answers each, and the opening, with a line: "OK" and words, or an errno's name and the error.
 */
#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <brant/journal.h>
#include <brant/module.h>

#define ALL UINT64_MAX
#define WORDS_MAX 6
#define CROWD_MAX 10000
#define CROWD_ID_BYTES 24

static const brant_journal_backend *backend;
static void *store;
static brant_error error;
static FILE *answer;

static brant_bytes text(const char *word)
{
	return (brant_bytes){ word, strlen(word) };
}

static uint64_t number(const char *word)
{
	return strtoull(word, NULL, 10);
}

static bool show(void *offset, const brant_stored *stored)
{
	const unsigned char *bytes = stored->bytes.data;

	if (offset)
		*(brant_offset *)offset = stored->offset;
	fputc(' ', answer);
	for (size_t i = 0; i < stored->bytes.size; i++)
		fputc(isalnum(bytes[i]) ? bytes[i] : '.', answer);
	return true;
}

/* claim ID: the epoch, `last` and `trimmed`. */
static int claim(char **words)
{
	brant_history history = { .id = text(words[0]) };
	int rc = backend->claim(store, &history, 1, &error);

	fprintf(answer, " %" PRIu64 " %" PRIu64 " %" PRIu64, history.epoch, history.last,
		history.trimmed);
	return rc;
}

/* append ID EPOCH FIRST RECORD [TAG] */
static int append(char **words)
{
	brant_entry entry = { text(words[3]), { words[4], *words[4] ? strlen(words[4]) + 1 : 0 } };
	brant_append one = { text(words[0]), number(words[1]), number(words[2]), &entry, 1, 0 };

	return backend->append(store, &one, 1, &error) ?: one.result;
}

/* crowd COUNT ROUNDS SEED [TAG]: claim ids in a shuffled order, and append to all in each round. */
static int crowd(char **words)
{
	static char ids[CROWD_MAX][CROWD_ID_BYTES];
	static brant_history histories[CROWD_MAX];
	static brant_append appends[CROWD_MAX];
	brant_entry entry = { text("forty-bytes-as-a-small-event-has-in-all."),
			      { words[3], *words[3] ? strlen(words[3]) + 1 : 0 } };
	size_t count = number(words[0]), written = 0;
	int rc;

	srandom(number(words[2]));
	for (size_t i = 0; i < count; i++) {
		size_t place = random() % (i + 1);

		snprintf(ids[i], CROWD_ID_BYTES, "%zu", i);
		histories[i] = histories[place];
		histories[place] = (brant_history){ .id = text(ids[i]) };
	}
	rc = backend->claim(store, histories, count, &error);
	for (uint64_t round = 1; rc == 0 && round <= number(words[1]); round++) {
		for (size_t i = 0; i < count; i++)
			appends[i] = (brant_append){ histories[i].id,
						     histories[i].epoch,
						     histories[i].last + round,
						     &entry,
						     1,
						     0 };
		rc = backend->append(store, appends, count, &error);
		for (size_t i = 0; i < count; i++)
			written += appends[i].result == 0;
	}
	fprintf(answer, " %zu", written);
	return rc;
}

/* feed TAG [OFFSET]: the records, and then the offset after them. */
static int feed(char **words)
{
	brant_offset after = { 0 }, next;
	int rc;

	for (size_t i = 0; i < strlen(words[1]) / 2 && i < sizeof(after); i++)
		after.bytes[i] =
			strtoul((char[]){ words[1][2 * i], words[1][2 * i + 1], 0 }, NULL, 16);
	next = after;
	rc = backend->feed(store, words[0], &after, ALL, show, &next, &error);
	for (size_t i = 0; i < sizeof(next); i++)
		fprintf(answer, "%s%02x", i ? "" : " ", next.bytes[i]);
	return rc;
}

static int call(const char *verb, char **words)
{
	if (strcmp(verb, "claim") == 0)
		return claim(words);
	if (strcmp(verb, "append") == 0)
		return append(words);
	if (strcmp(verb, "crowd") == 0)
		return crowd(words);
	if (strcmp(verb, "feed") == 0)
		return feed(words);
	if (strcmp(verb, "trim") == 0)
		return backend->trim(store, text(words[0]), number(words[1]), &error);
	if (strcmp(verb, "replay") == 0)
		return backend->replay(store, text(words[0]), 1, ALL, ALL, show, NULL, &error);
	abort();
}

static void report(int rc, const char *words)
{
	if (rc < 0)
		printf("%s %s\n", strerrorname_np(-rc), error.text);
	else
		printf("OK%s\n", words);
	fflush(stdout);
	*error.text = '\0';
}

static void obey(char *line)
{
	char *words[WORDS_MAX], *said = NULL;
	size_t size;
	int rc;

	for (int i = 0; i < WORDS_MAX; i++)
		words[i] = strsep(&line, " \n") ?: "";
	answer = open_memstream(&said, &size);
	rc = call(words[0], words + 1);
	fclose(answer);
	report(rc, said);
	free(said);
}

int main(int argc, char **argv)
{
	void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
	const brant_module *const *entry = library ? dlsym(library, "brant_module_entry") : NULL;
	char *line = NULL;
	size_t size = 0;
	int rc;

	if (!entry) {
		fputs("usage: journal_probe MODULE.so URL TIMEOUT_MS\n", stderr);
		return 2;
	}
	backend = (*entry)->journal;
	rc = backend->open(&(brant_journal_setup){ sizeof(brant_journal_setup), argv[2],
						   BRANT_MS(number(argv[3])) },
			   &store, &error);
	report(rc, "");
	if (rc < 0)
		return 0;
	while (getline(&line, &size, stdin) > 0)
		obey(line);
	free(line);
	backend->close(store);
	return 0;
}
