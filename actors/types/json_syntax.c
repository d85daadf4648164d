#include "actors/types/json_syntax.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <brant/json.h>

#include "actors/types/json_scan.h"
#include "dataplane/error.h"
#include "dataplane/utf8.h"

#define DIGITS "0123456789"

struct scanner {
	const char *at;
	const char *end;
	char *closers; /* The bracket that ends each open array or object. */
	size_t depth;
	size_t depth_max;
	const char *expected; /* What was wanted where the scan stopped. */
};

static bool expected(struct scanner *scanner, const char *what)
{
	scanner->expected = what;
	return false;
}

static bool take(struct scanner *scanner, char wanted)
{
	if (scanner->at == scanner->end || *scanner->at != wanted)
		return false;
	scanner->at++;
	return true;
}

static bool take_one_of(struct scanner *scanner, const char *set)
{
	while (*set)
		if (take(scanner, *set++))
			return true;
	return false;
}

static bool take_word(struct scanner *scanner, const char *word)
{
	size_t length = strlen(word);

	if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, word, length) != 0)
		return false;
	scanner->at += length;
	return true;
}

static void skip_space(struct scanner *scanner)
{
	while (scanner->at < scanner->end && json_is_space(*scanner->at))
		scanner->at++;
}

static bool at_digit(const struct scanner *scanner)
{
	return scanner->at < scanner->end && json_is_digit(*scanner->at);
}

static bool scan_digits(struct scanner *scanner)
{
	if (!at_digit(scanner))
		return expected(scanner, "a digit");
	while (at_digit(scanner))
		scanner->at++;
	return true;
}

/** What follows the sign, if there is one. */
static bool scan_number(struct scanner *scanner)
{
	if (!take(scanner, '0') && !scan_digits(scanner))
		return false;
	if (take(scanner, '.') && !scan_digits(scanner))
		return false;
	if (!take(scanner, 'e') && !take(scanner, 'E'))
		return true;
	take_one_of(scanner, "+-");
	return scan_digits(scanner);
}

/** What follows a backslash. */
static bool scan_escape(struct scanner *scanner)
{
	if (!take(scanner, 'u'))
		return take_one_of(scanner, "\"\\/bfnrt") ||
		       expected(scanner, "one of \"\\/bfnrtu after the backslash");
	for (int i = 0; i < 4; i++)
		if (!take_one_of(scanner, DIGITS "abcdefABCDEF"))
			return expected(scanner, "four hex digits after \\u");
	return true;
}

/** What follows the opening quote. */
static bool scan_string(struct scanner *scanner)
{
	while ((scanner->at = json_skip_plain(scanner->at, scanner->end, true)) < scanner->end) {
		uint32_t code;
		size_t length;

		if (LIKELY(take(scanner, '"')))
			return true;
		length = utf8_decode(scanner->at, scanner->end - scanner->at, &code);
		if (!length)
			return expected(scanner, "UTF-8");
		if (code < 0x20)
			return expected(scanner, "an escape in place of the control character");
		scanner->at += length;
		if (code == '\\' && !scan_escape(scanner))
			return false;
	}
	return expected(scanner, "a closing quote");
}

static bool scan_scalar(struct scanner *scanner)
{
	if (take(scanner, '"'))
		return scan_string(scanner);
	if (take(scanner, '-') || at_digit(scanner))
		return scan_number(scanner);
	return take_word(scanner, "true") || take_word(scanner, "false") ||
	       take_word(scanner, "null") || expected(scanner, "a value");
}

static bool scan_key(struct scanner *scanner)
{
	skip_space(scanner);
	if (!take(scanner, '"'))
		return expected(scanner, "a key in double quotes");
	if (!scan_string(scanner))
		return false;
	skip_space(scanner);
	return take(scanner, ':') || expected(scanner, "':'");
}

static bool in_object(const struct scanner *scanner)
{
	return scanner->depth && scanner->closers[scanner->depth - 1] == '}';
}

/** Go down through opening brackets, and past the first scalar or empty container. */
static bool scan_element(struct scanner *scanner)
{
	for (;;) {
		char closer;

		if (in_object(scanner) && !scan_key(scanner))
			return false;
		skip_space(scanner);
		if (!take(scanner, '{') && !take(scanner, '['))
			return scan_scalar(scanner);
		if (scanner->depth == scanner->depth_max)
			return expected(scanner, "less nesting");
		closer = scanner->at[-1] == '[' ? ']' : '}';
		skip_space(scanner);
		if (take(scanner, closer))
			return true;
		scanner->closers[scanner->depth++] = closer;
	}
}

static bool scan_text(struct scanner *scanner)
{
	do {
		if (!scan_element(scanner))
			return false;
		skip_space(scanner);
		while (scanner->depth && take(scanner, scanner->closers[scanner->depth - 1])) {
			scanner->depth--;
			skip_space(scanner);
		}
	} while (scanner->depth && take(scanner, ','));
	if (scanner->depth)
		return expected(scanner, in_object(scanner) ? "',' or '}'" : "',' or ']'");
	return scanner->at == scanner->end || expected(scanner, "nothing after the value");
}

/* As one function, the scanner stays in registers. */
__attribute__((flatten)) bool json_syntax_is_readable(const char *text, size_t size)
{
	char closers[BRANT_JSON_DEPTH_MAX];

	return size && scan_text(&(struct scanner){ text, text + size, closers,
						    .depth_max = sizeof(closers) });
}

int json_syntax_check(const char *text, size_t size, brant_error *error)
{
	struct scanner scanner = { .at = text, .end = text + size, .depth_max = size };
	bool valid;

	if (!size)
		return error_set(error, -EINVAL, "not JSON: the text is empty");
	scanner.closers = malloc(size);
	if (!scanner.closers)
		return -ENOMEM;
	valid = scan_text(&scanner);
	free(scanner.closers);
	if (!valid)
		return error_set(error, -EINVAL, "not JSON: expected %s at byte %td",
				 scanner.expected, scanner.at - text + 1);
	return 0;
}
