#include "dataplane/link/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "dataplane/link/unix_address.h"

/* A CPU has this many numbered seats. Nodes fill every CPU's first seat before any second one. */
#define SEATS_PER_CPU 8

/* @return A socket that holds the seat, or -1 if it is taken. */
static int claim_seat(unsigned cpu, unsigned seat)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct unix_address address;
	char name[32];

	if (fd < 0)
		return -1;
	snprintf(name, sizeof(name), "brant/cpu/%u/%u", cpu, seat);
	address = unix_address_of(name, true);
	if (bind(fd, &address.any, address.size) == 0)
		return fd;
	close(fd);
	return -1;
}

static void take_least_claimed(unsigned count, cpu_set_t *left, struct cpu_choice *choice)
{
	for (unsigned seat = 0; seat <= SEATS_PER_CPU; seat++) {
		for (unsigned cpu = 0; cpu < CPU_SETSIZE && choice->count < count; cpu++) {
			int fd;

			if (!CPU_ISSET(cpu, left))
				continue;
			fd = claim_seat(cpu, seat);
			if (fd < 0 && seat < SEATS_PER_CPU)
				continue;
			CPU_CLR(cpu, left);
			choice->cpus[choice->count] = cpu;
			choice->claim_fds[choice->count++] = fd;
		}
	}
}

const char *cpus_format(const cpu_set_t *mask, char *text, size_t size)
{
	size_t used = 0;

	for (unsigned cpu = 0; cpu < CPU_SETSIZE && used < size; cpu++) {
		unsigned first = cpu;

		if (!CPU_ISSET(cpu, mask))
			continue;
		while (CPU_ISSET(cpu + 1, mask))
			cpu++;
		used += snprintf(text + used, size - used, "%s%u", used ? "," : "", first);
		if (cpu > first && used < size)
			used += snprintf(text + used, size - used, "-%u", cpu);
	}
	return text;
}

/* Read a number and the blanks round it. */
static bool read_cpu(const char **cursor, unsigned long *cpu)
{
	const char *digits = *cursor + strspn(*cursor, " \t");
	char *end;

	if (!isdigit((unsigned char)*digits))
		return false;
	*cpu = strtoul(digits, &end, 10);
	*cursor = end + strspn(end, " \t");
	return true;
}

static bool read_range(const char **cursor, unsigned long *first, unsigned long *last)
{
	if (!read_cpu(cursor, first))
		return false;
	*last = *first;
	if (**cursor == '-') {
		++*cursor;
		if (!read_cpu(cursor, last))
			return false;
	}
	return *first <= *last && (**cursor == ',' || **cursor == '\0');
}

/* @return How many CPUs were written to @p cpus, or -EINVAL. */
static int read_list(const char *list, const cpu_set_t *mask, unsigned *cpus, brant_error *error)
{
	const char *cursor = list;
	unsigned long cpu, last;
	char allowed[256];
	int count = 0;

	do {
		if (!read_range(&cursor, &cpu, &last))
			return error_set(error, -EINVAL,
					 "\"%.200s\" is not a list of CPUs; write it like 0-3,6",
					 list);
		for (; cpu <= last; cpu++) {
			if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, mask))
				return error_set(
					error, -EINVAL,
					"this process may not run on CPU %lu; choose from %s", cpu,
					cpus_format(mask, allowed, sizeof(allowed)));
			if (count == CPUS_MAX)
				return error_set(error, -EINVAL,
						 "the list of CPUs is too long; name at most %u",
						 CPUS_MAX);
			cpus[count++] = cpu;
		}
	} while (*cursor++);
	return count;
}

int cpus_read_list(unsigned count, const char *list, const cpu_set_t *mask, unsigned cpus[CPUS_MAX],
		   brant_error *error)
{
	int listed = read_list(list, mask, cpus, error);

	if (listed >= 0 && count && count != (unsigned)listed)
		return error_set(error, -EINVAL,
				 "lcores is %u, but the list of CPUs \"%.200s\" has %d; "
				 "name one CPU for each lcore",
				 count, list, listed);
	return listed;
}

/* No process inherits the CPUs of `isolcpus`, yet any may ask for them. */
static void add_isolated(cpu_set_t *mask)
{
	FILE *file = fopen("/sys/devices/system/cpu/isolated", "re");
	char list[CPU_SETSIZE * sizeof("1023,")] = "";
	const char *cursor = list;
	unsigned long cpu, last;

	if (!file)
		return;
	if (fgets(list, sizeof(list), file))
		list[strcspn(list, "\n")] = '\0';
	fclose(file);
	for (; read_range(&cursor, &cpu, &last); cursor += *cursor == ',')
		for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
			CPU_SET(cpu, mask);
}

static int take_listed(unsigned count, const char *list, cpu_set_t *mask, struct cpu_choice *choice,
		       brant_error *error)
{
	int listed;

	add_isolated(mask);
	listed = cpus_read_list(count, list, mask, choice->cpus, error);
	if (listed < 0)
		return listed;
	choice->count = listed;
	for (unsigned i = 0; i < choice->count; i++) {
		choice->claim_fds[i] = -1;
		for (unsigned seat = 0; seat < SEATS_PER_CPU && choice->claim_fds[i] < 0; seat++)
			choice->claim_fds[i] = claim_seat(choice->cpus[i], seat);
	}
	return 0;
}

int cpus_choose(unsigned count, const char *list, struct cpu_choice *choice, brant_error *error)
{
	char allowed[256];
	cpu_set_t mask;

	choice->count = 0;
	if (sched_getaffinity(0, sizeof(mask), &mask) < 0)
		return error_set(error, -EINVAL, "cannot read the CPU affinity: %s",
				 strerror(errno));
	if (list && *list)
		return take_listed(count, list, &mask, choice, error);
	if (count > (unsigned)CPU_COUNT(&mask))
		return error_set(error, -EINVAL,
				 "%u lcores need %u CPUs, but this process may run on %d (%s); "
				 "lower lcores, or list the CPUs with repeats to share them",
				 count, count, CPU_COUNT(&mask),
				 cpus_format(&mask, allowed, sizeof(allowed)));
	if (count > CPUS_MAX)
		return error_set(error, -EINVAL, "a node has at most %u lcores, not %u", CPUS_MAX,
				 count);
	take_least_claimed(MAX(count, 1), &mask, choice);
	return 0;
}

void cpus_release(struct cpu_choice *choice)
{
	for (unsigned i = 0; i < choice->count; i++)
		if (choice->claim_fds[i] >= 0)
			close(choice->claim_fds[i]);
	choice->count = 0;
}
