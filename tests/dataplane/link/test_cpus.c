#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "dataplane/link/cpus.h"
#include "dataplane/util.h"
#include "tests/support/suite.h"

static cpu_set_t allowed(void)
{
	cpu_set_t mask;

	REQUIRE(sched_getaffinity(0, sizeof(mask), &mask) == 0);
	return mask;
}

static void check_refused(unsigned count, const char *list, const char *words)
{
	struct cpu_choice choice;
	brant_error error = { "" };

	CHECK_EQUAL(cpus_choose(count, list, &choice, &error), -EINVAL);
	CHECK_EQUAL(choice.count, 0);
	if (!strstr(error.text, words))
		CHECK_TEXT(error.text, words);
}

TEST(each_lcore_gets_a_cpu_of_its_own_however_many_nodes_there_are)
{
	cpu_set_t mask = allowed();
	unsigned count = MIN(CPU_COUNT(&mask), 4);
	struct cpu_choice choices[12];

	for (size_t node = 0; node < ARRAY_COUNT(choices); node++) {
		cpu_set_t left = mask;

		REQUIRE(cpus_choose(count, NULL, &choices[node], NULL) == 0);
		CHECK_EQUAL(choices[node].count, count);
		for (unsigned i = 0; i < count; i++) {
			CU_ASSERT(CPU_ISSET(choices[node].cpus[i], &left));
			CPU_CLR(choices[node].cpus[i], &left);
		}
	}
	for (size_t node = 0; node < ARRAY_COUNT(choices); node++)
		cpus_release(&choices[node]);
}

TEST(a_list_may_repeat_a_cpu_and_hold_blanks)
{
	int cpu = sched_getcpu();
	struct cpu_choice choice;
	char list[64];

	snprintf(list, sizeof(list), "%d-%d, %d ,%d", cpu, cpu, cpu, cpu);
	REQUIRE(cpus_choose(0, list, &choice, NULL) == 0);
	CHECK_EQUAL(choice.count, 3);
	CHECK_EQUAL(choice.cpus[2], cpu);
	cpus_release(&choice);
	check_refused(2, list, "one CPU for each lcore");
}

TEST(too_many_lcores_are_refused)
{
	cpu_set_t mask = allowed();
	char list[CPUS_MAX * 6] = "";
	int used = 0;

	check_refused(CPU_COUNT(&mask) + 1, NULL, "lower lcores");
	for (unsigned i = 0; i <= CPUS_MAX; i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%d", i ? "," : "",
				 sched_getcpu());
	check_refused(0, list, "at most 64");
}

TEST(a_wrong_list_is_refused)
{
	const char *wrong[] = { "x", ",", "-1", "1-", "3-1", "0 1", "0;1", "0-1-2" };

	for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
		check_refused(0, wrong[i], "not a list of CPUs");
	check_refused(0, "5000", "may not run on CPU 5000");
	check_refused(0, "99999999999999999999999", "may not run on CPU");
}
