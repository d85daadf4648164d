/* Runs a program's tests: all of them, or those named as arguments. `--list` prints the names. */
#include "tests/support/suite.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <CUnit/Basic.h>

#define TESTS_MAX 512

static struct {
	const char *name;
	void (*run)(void);
} tests[TESTS_MAX];
static unsigned test_count;

void suite_add(const char *name, void (*run)(void))
{
	if (test_count == TESTS_MAX)
		abort();
	tests[test_count].name = name;
	tests[test_count++].run = run;
}

void suite_pass(void)
{
	CU_PASS("required");
}

void suite_fail(const char *condition, const char *file, unsigned line)
{
	CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
	abort();
}

void suite_check_equal(int64_t actual, int64_t expected, const char *what, const char *file,
		       unsigned line)
{
	char text[512] = "";

	if (actual != expected)
		snprintf(text, sizeof(text), "%s is %" PRId64 ", not %" PRId64, what, actual,
			 expected);
	CU_assertImplementation(actual == expected, line, text, file, "", CU_FALSE);
}

void suite_check_text(const char *actual, const char *expected, const char *what, const char *file,
		      unsigned line)
{
	bool same = actual && strcmp(actual, expected) == 0;
	char text[4096];

	snprintf(text, sizeof(text), "%s is \"%s\", not \"%s\"", what, actual ? actual : "(null)",
		 expected);
	CU_assertImplementation(same, line, text, file, "", CU_FALSE);
}

static bool is_named(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], name) == 0)
			return true;
	return false;
}

int main(int argc, char **argv)
{
	CU_pSuite suite;
	bool passed;

	if (is_named("--list", argc, argv)) {
		for (unsigned i = 0; i < test_count; i++)
			puts(tests[i].name);
		return 0;
	}
	if (CU_initialize_registry() != CUE_SUCCESS)
		return 2;
	suite = CU_add_suite(argv[0], NULL, NULL);
	for (unsigned i = 0; i < test_count; i++)
		if (argc == 1 || is_named(tests[i].name, argc, argv))
			CU_add_test(suite, tests[i].name, tests[i].run);
	CU_basic_set_mode(CU_BRM_VERBOSE);
	CU_basic_run_tests();
	passed = CU_get_number_of_failures() == 0 && CU_get_number_of_asserts() > 0;
	CU_cleanup_registry();
	return !passed;
}
