/* Declares CUnit tests where they are written. Each program is one suite, and gets its main here.
 */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <stdint.h>

#include <CUnit/CUnit.h>

void suite_add(const char *name, void (*run)(void));

/** TEST(a_lost_frame_is_sent_again) { ... } */
#define TEST(name)                                                     \
	static void name(void);                                        \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		suite_add(#name, name);                                \
	}                                                              \
	static void name(void)

/** End the test unless @p condition holds. */
#define REQUIRE(condition) ((condition) ? suite_pass() : suite_fail(#condition, __FILE__, __LINE__))

/** Compare two integers, and show both if they differ. */
#define CHECK_EQUAL(actual, expected) \
	suite_check_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
/** The same for strings. */
#define CHECK_TEXT(actual, expected) suite_check_text(actual, expected, #actual, __FILE__, __LINE__)

void suite_pass(void);
_Noreturn void suite_fail(const char *condition, const char *file, unsigned line);
void suite_check_equal(int64_t actual, int64_t expected, const char *what, const char *file,
		       unsigned line);
void suite_check_text(const char *actual, const char *expected, const char *what, const char *file,
		      unsigned line);

#endif
