#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/config/config.h"
#include "mgmt/config/keys.h"
#include "tests/support/suite.h"

static brant_error error;

static int read_bytes(brant_config *config, const char *bytes, size_t size)
{
	char path[] = "/tmp/brant-config-XXXXXX";
	int fd = mkstemp(path);
	int rc;

	REQUIRE(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
	close(fd);
	rc = brant_config_read(config, path, &error);
	unlink(path);
	return rc;
}

static brant_config *config_of(const char *text)
{
	brant_config *config = brant_config_create();

	if (read_bytes(config, text, strlen(text)) < 0)
		CHECK_TEXT(error.text, "");
	return config;
}

/* What follows the file's name in the refusal of @p text. */
static const char *refusal_of(const char *text)
{
	brant_config *config = brant_config_create();

	CHECK_EQUAL(read_bytes(config, text, strlen(text)), -EINVAL);
	brant_config_destroy(config);
	return strchr(error.text, ':');
}

TEST(quantities_take_units)
{
	static const struct {
		const char *text;
		uint64_t value;
		enum quantity quantity;
		int rc;
	} cases[] = {
		{ "1500", 1500, QUANTITY_SIZE, 0 },
		{ "64 KiB", 65536, QUANTITY_SIZE, 0 },
		{ "1.5g", 1610612736, QUANTITY_SIZE, 0 },
		{ "2MB", 2000000, QUANTITY_SIZE, 0 },
		{ "0.25s", 250000000, QUANTITY_DURATION, 0 },
		{ "2min", 120000000000, QUANTITY_DURATION, 0 },
		{ "010", 10, QUANTITY_COUNT, 0 },
		{ "5", 0, QUANTITY_DURATION, -EINVAL },
		{ "1.500", 0, QUANTITY_SIZE, -EINVAL },
		{ "1,500", 0, QUANTITY_SIZE, -EINVAL },
		{ "-1", 0, QUANTITY_COUNT, -EINVAL },
		{ "2k", 0, QUANTITY_COUNT, -EINVAL },
		{ "99999999999999999999999", 0, QUANTITY_COUNT, -ERANGE },
		{ "16777216TiB", 0, QUANTITY_SIZE, -ERANGE },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		uint64_t value = 0;

		CHECK_EQUAL(quantity_parse(cases[i].quantity, cases[i].text, &value), cases[i].rc);
		CHECK_EQUAL(value, cases[i].value);
	}
}

TEST(every_number_takes_its_printed_limits_and_its_default_lies_within)
{
	brant_config *config = brant_config_create();

	for (const struct config_key *key = config_keys; key < config_keys + config_key_count;
	     key++) {
		uint64_t values[] = { key->min - 1, key->min, key->max, key->max + 1 };
		char text[QUANTITY_TEXT_BYTES];

		if (key->kind != KEY_NUMBER)
			continue;
		REQUIRE(key->unset || (key->fallback >= key->min && key->fallback <= key->max));
		for (size_t i = 0; i < 4; i++) {
			quantity_format(key->quantity, values[i], text);
			CHECK_EQUAL(brant_config_set(config, key->name, text, NULL),
				    i % 3 ? 0 : -EINVAL);
		}
	}
	brant_config_destroy(config);
}

TEST(files_as_people_save_them_mean_the_same)
{
	static const char *const files[] = {
		"name = app\nlcores = 2\n[memory]\nbudget = 64MiB\n",
		"\xEF\xBB\xBFname=app\r\nlcores=2\r\n\r\n[memory]\r\nbudget=64MiB",
		"name=app\rlcores=2\r[memory]\rbudget=64MiB\r",
		"name = app  \n    lcores = 2\t\n  [ memory ]\n\tbudget = 64 MiB\n",
		"# a\n; b\nname = app # c\nlcores = 2 ; d\n[memory] # e\nbudget = 64M",
		"name = \"app\" # quoted\nlcores = '2'\nmemory.budget: \"64MiB\"\n",
		"name\u00A0=\u00A0'app'\n\u00A0lcores=2\u00A0\nmemory.budget=64M\n",
		"[Memory]\nBUDGET = 64mib\n[node]\nName = app\nlcores = 2\n",
	};

	for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++) {
		brant_config *config = config_of(files[i]);

		CHECK_TEXT(config->name, "app");
		CHECK_EQUAL(config->lcores, 2);
		CHECK_EQUAL(config->memory.budget_bytes, 64 << 20);
		brant_config_destroy(config);
	}
}

TEST(a_long_line_is_one_line)
{
	brant_config *config;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "#%5000s name = hidden\nseeds = ", "");
	for (int i = 1; i <= 500; i++)
		fprintf(out, "127.0.0.1:%d, ", i);
	fputs("\nseeds = 127.0.0.2:1, 127.0.0.1:7\n", out);
	fclose(out);
	config = config_of(text);
	REQUIRE(!config->name);
	CHECK_EQUAL(config->seeds.count, 501);
	CHECK_TEXT(config->seeds.items[499], "127.0.0.1:500");
	brant_config_destroy(config);
	free(text);
}

TEST(paths_start_from_the_file_and_keep_their_characters)
{
	brant_config *config =
		config_of("key_file = \"a #b ;c\"\ncontrol = /run/a#b\nmodules = echo, desk.so\n");

	CHECK_TEXT(config->key_file, "/tmp/a #b ;c");
	CHECK_TEXT(config->control, "/run/a#b");
	CHECK_TEXT(config->modules.items[0], "echo");
	CHECK_TEXT(config->modules.items[1], "/tmp/desk.so");
	brant_config_destroy(config);
}

TEST(a_wrong_line_is_named_with_its_fix)
{
	static const char *const cases[][2] = {
		{ "\n\nlcroes = 2", ":3: unknown key 'lcroes'; did you mean 'lcores'?" },
		{ "budget = 1G", ":1: unknown key 'budget'; did you mean 'memory.budget'?" },
		{ "[log]\nname = a",
		  ":2: unknown key 'log.name'; did you mean 'name', outside any section?" },
		{ "zebra = 1", ":1: unknown key 'zebra'; brantd --list-keys shows them all" },
		{ "\r\nidle = busy", ":2: wrong value 'busy' for idle; write adaptive or poll" },
		{ "lcores = 65", ":1: wrong value '65' for lcores; give from 1 to 64" },
		{ "name = a\nname = b",
		  ":2: name is already set on line 1; remove one of the two" },
		{ "name = \"a",
		  ":1: the quotes of name are wrong; put one pair round the whole value" },
		{ "name a\nlcores = 0", ":1: write 'key = value', '[section]' or '# comment'" },
		{ "[log\n", ":1: write 'key = value', '[section]' or '# comment'" },
		{ "journal = leveldb:~/j", ":1: wrong value 'leveldb:~/j' for journal; "
					   "write the folder in full, "
					   "since nothing expands ~ there" },
		{ "journal = me.org:secret@db", ":1: wrong value for journal; write memory:, "
						"leveldb:DIR or a postgresql:// URL" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		CHECK_TEXT(refusal_of(cases[i][0]), cases[i][1]);
}

TEST(what_is_not_a_small_text_file_is_refused)
{
	brant_config *config = brant_config_create();

	CHECK_EQUAL(read_bytes(config, "\xFF\xFEn\0=\0", 6), -EINVAL);
	REQUIRE(strstr(error.text, "UTF-16"));
	CHECK_EQUAL(brant_config_read(config, "/dev/zero", NULL), -EFBIG);
	CHECK_EQUAL(brant_config_read(config, "/", NULL), -EISDIR);
	brant_config_destroy(config);
}

TEST(a_wrong_value_changes_nothing_and_an_empty_one_restores_the_default)
{
	brant_config *config = config_of("seeds = 127.0.0.1:1\nlimits.asks = 7\ninsecure = yes");
	brant_config *copy = config_copy(config);

	brant_config_destroy(config);
	CHECK_EQUAL(brant_config_set(copy, "seeds", "127.0.0.1:2, nonsense", NULL), -EINVAL);
	CHECK_EQUAL(brant_config_set(copy, "seed", "127.0.0.1:2", NULL), -ENOENT);
	CHECK_EQUAL(copy->seeds.count, 1);
	CHECK_TEXT(copy->seeds.items[0], "127.0.0.1:1");
	CHECK_EQUAL(copy->insecure, true);
	CHECK_EQUAL(copy->limits.asks, 7);
	CHECK_EQUAL(brant_config_set(copy, "limits.asks", "", NULL), 0);
	CHECK_EQUAL(copy->limits.asks, config_key_find("limits.asks", NULL)->fallback);
	brant_config_destroy(copy);
}

TEST(random_files_are_read_or_refused_by_line)
{
	static const char *const pieces[] = { "\n", "\n",   "\r",    "=",          "=",      " ",
					      "\"", "'",    "#",     "[",          "]",      ",",
					      ".",  "name", "seeds", "memory",     "budget", "9",
					      "G",  "\xFF", "%s",    "127.0.0.1:1" };
	unsigned seed = 1;

	for (int round = 0; round < 500; round++) {
		brant_config *config = brant_config_create();
		char text[256], *end = text;
		int rc;

		for (int i = rand_r(&seed) % 12; i >= 0; i--)
			end = stpcpy(end,
				     pieces[rand_r(&seed) % (sizeof(pieces) / sizeof(pieces[0]))]);
		rc = read_bytes(config, text, end - text);
		REQUIRE(rc == 0 ||
			(rc == -EINVAL && strtol(strchr(error.text, ':') + 1, NULL, 10) > 0));
		brant_config_destroy(config);
	}
}
