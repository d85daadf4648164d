/* Under a fuzzer, a check that fails in the tests' support code is a finding. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/suite.h"

void suite_pass(void)
{
}

void suite_fail(const char *condition, const char *file, unsigned line)
{
	fprintf(stderr, "%s:%u: %s\n", file, line, condition);
	abort();
}

void suite_check_equal(int64_t actual, int64_t expected, const char *what, const char *file,
		       unsigned line)
{
	if (actual != expected)
		suite_fail(what, file, line);
}

void suite_check_text(const char *actual, const char *expected, const char *what, const char *file,
		      unsigned line)
{
	if (!actual || strcmp(actual, expected) != 0)
		suite_fail(actual ?: what, file, line);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): CUnit's own names. */
CU_BOOL CU_assertImplementation(CU_BOOL holds, unsigned line, const char *condition,
				const char *file, const char *function, CU_BOOL is_fatal)
{
	(void)function;
	(void)is_fatal;
	if (!holds)
		suite_fail(condition, file, line);
	return holds;
}
