/* The lcores' CPUs: whether they exist, where they are, and what else runs on them. */
#include <string.h>

#include "dataplane/link/cpus.h"
#include "dataplane/worker.h"
#include "mgmt/doctor/machine.h"

#define CPU_FOREACH(cpu, set) \
	for (unsigned cpu = next_cpu(set, 0); cpu < CPU_SETSIZE; cpu = next_cpu(set, cpu + 1))

struct seating {
	cpu_set_t online;
	cpu_set_t isolated;
	cpu_set_t allowed;
	cpu_set_t near; /* On the NIC's NUMA node. */
	cpu_set_t used; /* By the lcores. */
	bool is_listed;
	bool is_dedicated; /* The config asks for speed, at the cost of whole CPUs. */
};

static unsigned next_cpu(const cpu_set_t *set, unsigned cpu)
{
	while (cpu < CPU_SETSIZE && !CPU_ISSET(cpu, set))
		cpu++;
	return cpu;
}

static cpu_set_t core_of(struct exam *exam, unsigned cpu)
{
	cpu_set_t core = machine_cpus(
		exam, say(exam, CPU_FOLDER "/cpu%u/topology/thread_siblings_list", cpu));

	CPU_SET(cpu, &core);
	return core;
}

/* Near the NIC, a core each, and off CPU 0's core, which the kernel keeps for its own work. */
static void advise_of_cpus(struct exam *exam, const struct seating *seating)
{
	cpu_set_t taken = core_of(exam, 0), best;

	CPU_ZERO(&best);
	CPU_FOREACH(cpu, &seating->near) {
		cpu_set_t core = core_of(exam, cpu);

		if (!CPU_ISSET(cpu, &taken) && (unsigned)CPU_COUNT(&best) < exam->lcores)
			CPU_SET(cpu, &best);
		CPU_OR(&taken, &taken, &core);
	}
	if ((unsigned)CPU_COUNT(&best) == exam->lcores)
		advise(exam, "Set cpus = %s.", say_cpus(exam, &best));
	else
		advise(exam, "Set cpus from %s, with fewer lcores if need be.",
		       say_cpus(exam, &seating->near));
}

static void find_offline(struct exam *exam, const struct seating *seating, const cpu_set_t *absent)
{
	bool can_wake = true;

	CPU_FOREACH(cpu, absent)
		can_wake &= machine_has(exam, say(exam, CPU_FOLDER "/cpu%u/online", cpu));
	find(exam, "cpus", VERDICT_FAULT, "cpus names %s, but only %s are online",
	     say_cpus(exam, absent), say_cpus(exam, &seating->online));
	if (!can_wake) {
		advise_of_cpus(exam, seating);
		return;
	}
	CPU_FOREACH(cpu, absent)
		prescribe(exam, "echo 1 >%s", say(exam, CPU_FOLDER "/cpu%u/online", cpu));
}

static void find_barred(struct exam *exam, const struct seating *seating, const cpu_set_t *barred)
{
	cpu_set_t wider;

	CPU_OR(&wider, &seating->allowed, barred);
	find(exam, "cpus", VERDICT_FAULT, "cpus names %s, but %s's affinity is %s",
	     say_cpus(exam, barred), exam->account.name, say_cpus(exam, &seating->allowed));
	if (exam->account.unit)
		prescribe_unit_setting(exam, "cpus",
				       say(exam, "CPUAffinity=%s", say_cpus(exam, &wider)));
	else
		advise(exam, "Start brantd under `taskset -c %s`, or widen its cpuset.",
		       say_cpus(exam, &wider));
}

static bool check_listed(struct exam *exam, struct seating *seating)
{
	const brant_config *config = exam->config;
	unsigned cpus[CPUS_MAX];
	cpu_set_t any, absent, barred;
	brant_error error;
	int count;

	memset(&any, 0xff, sizeof(any));
	count = cpus_read_list(config->lcores, config->cpus, &any, cpus, &error);
	if (count < 0) {
		config_blame(config, "cpus", count, &error);
		find(exam, "cpus", VERDICT_FAULT, "%s", error.text);
		return false;
	}
	exam->lcores = count;
	seating->used = cpus_in(config->cpus);
	absent = cpus_without(seating->used, &seating->online);
	barred = cpus_without(cpus_without(seating->used, &seating->allowed), &seating->isolated);
	if (CPU_COUNT(&absent))
		find_offline(exam, seating, &absent);
	else if (CPU_COUNT(&barred))
		find_barred(exam, seating, &barred);
	else if (CPU_COUNT(&seating->used) < count)
		find(exam, "cpus", VERDICT_WARNING, "%d lcores take turns on %s", count,
		     say_cpus(exam, &seating->used));
	else
		find(exam, "cpus", VERDICT_OK, "the lcores run on %s, of %s online",
		     say_cpus(exam, &seating->used), say_cpus(exam, &seating->online));
	if (CPU_COUNT(&seating->used) < count)
		advise_of_cpus(exam, seating);
	return !CPU_COUNT(&absent);
}

/* The first node on a machine takes the lowest CPUs that it may. */
static bool check_unlisted(struct exam *exam, struct seating *seating)
{
	CPU_FOREACH(cpu, &seating->allowed)
		if ((unsigned)CPU_COUNT(&seating->used) < exam->lcores)
			CPU_SET(cpu, &seating->used);
	if ((unsigned)CPU_COUNT(&seating->used) < exam->lcores) {
		find(exam, "cpus", VERDICT_FAULT,
		     "%u lcores need a CPU each, and %s may use %d (%s)", exam->lcores,
		     exam->account.name, CPU_COUNT(&seating->allowed),
		     say_cpus(exam, &seating->allowed));
		advise(exam, "Lower lcores, or name the CPUs in cpus.");
		return false;
	}
	find(exam, "cpus", VERDICT_OK, "cpus is unset, so a lone node takes %s, of %s online",
	     say_cpus(exam, &seating->used), say_cpus(exam, &seating->online));
	return true;
}

static void check_numa(struct exam *exam, const struct seating *seating)
{
	cpu_set_t far = cpus_without(seating->used, &seating->near);
	int node = exam->nic.numa_node;

	if (!CPU_COUNT(&far)) {
		find(exam, "numa", VERDICT_OK, "the lcores are on node %d, with the NIC", node);
		return;
	}
	find(exam, "numa", VERDICT_WARNING,
	     "the NIC is on node %d, with CPUs %s, but lcores run on %s", node,
	     say_cpus(exam, &seating->near), say_cpus(exam, &far));
	advise_of_cpus(exam, seating);
}

static void check_siblings(struct exam *exam, const struct seating *seating)
{
	CPU_FOREACH(cpu, &seating->used) {
		cpu_set_t shared = core_of(exam, cpu);

		CPU_AND(&shared, &shared, &seating->used);
		if (CPU_COUNT(&shared) > 1) {
			find(exam, "smt", VERDICT_WARNING,
			     "the lcores on CPUs %s are threads of one core, and slow each other",
			     say_cpus(exam, &shared));
			advise_of_cpus(exam, seating);
			return;
		}
	}
	find(exam, "smt", VERDICT_OK, "no two of the lcores' CPUs share a core");
}

static void check_isolation(struct exam *exam, const struct seating *seating)
{
	cpu_set_t tickless = machine_cpus(exam, CPU_FOLDER "/nohz_full"), all;
	cpu_set_t shared = cpus_without(seating->used, &seating->isolated);
	cpu_set_t ticking = cpus_without(seating->used, &tickless);

	if (!CPU_COUNT(&shared) && !CPU_COUNT(&ticking)) {
		find(exam, "isolation", VERDICT_OK, "isolcpus and nohz_full cover the lcores");
		return;
	}
	if (CPU_COUNT(&shared))
		find(exam, "isolation", VERDICT_WARNING,
		     "other tasks may run on %s, which isolcpus leaves out",
		     say_cpus(exam, &shared));
	else
		find(exam, "isolation", VERDICT_WARNING,
		     "the timer interrupts %s, which nohz_full leaves out",
		     say_cpus(exam, &ticking));
	if (!seating->is_listed || CPU_ISSET(0, &seating->used)) {
		advise(exam, "Only CPUs that cpus names are worth isolating, and never CPU 0.");
		advise_of_cpus(exam, seating);
		return;
	}
	/* The kernel wants one list for both, and others may rely on what is isolated now. */
	CPU_OR(&all, &seating->used, &seating->isolated);
	CPU_OR(&all, &all, &tickless);
	prescribe_boot_options(
		exam, "isolation",
		say(exam, "isolcpus=%s nohz_full=%s", say_cpus(exam, &all), say_cpus(exam, &all)));
	if (CPU_COUNT(&seating->isolated) || CPU_COUNT(&tickless))
		advise(exam, "Take the present isolcpus and nohz_full off the command line.");
}

static const char *governor_file(struct exam *exam, unsigned cpu)
{
	return say(exam, CPU_FOLDER "/cpu%u/cpufreq/scaling_governor", cpu);
}

static void check_governor(struct exam *exam, const struct seating *seating)
{
	const char *slow_governor = NULL;
	cpu_set_t slow;

	CPU_ZERO(&slow);
	CPU_FOREACH(cpu, &seating->used) {
		const char *governor = machine_text(exam, governor_file(exam, cpu));

		if (governor && strcmp(governor, "performance") != 0) {
			slow_governor = governor;
			CPU_SET(cpu, &slow);
		}
	}
	if (!slow_governor) {
		find(exam, "governor", VERDICT_OK, "no governor slows the lcores' CPUs");
		return;
	}
	find(exam, "governor", VERDICT_WARNING, "%s may lower the clock of %s", slow_governor,
	     say_cpus(exam, &slow));
	CPU_FOREACH(cpu, &slow)
		prescribe(exam, "echo performance >%s", governor_file(exam, cpu));
}

/* Arm lists "Features" where x86 lists "flags". */
static void check_aes(struct exam *exam)
{
	const char *flags = machine_field(exam, "/proc/cpuinfo", "flags")
				    ?: machine_field(exam, "/proc/cpuinfo", "Features");

	if (has_word(flags, "aes") && (has_word(flags, "pclmulqdq") || has_word(flags, "pmull"))) {
		find(exam, "aes", VERDICT_OK, "the CPU has instructions for AES-GCM");
		return;
	}
	find(exam, "aes", VERDICT_WARNING,
	     "the CPU shows no instructions for AES-GCM, which seals every datagram");
	advise(exam,
	       "Turn on AES-NI in the firmware, or give a virtual machine the host's CPU model.");
}

static struct seating survey(struct exam *exam)
{
	struct seating seating = {
		.online = machine_cpus(exam, CPU_FOLDER "/online"),
		.isolated = machine_cpus(exam, CPU_FOLDER "/isolated"),
		.near = machine_cpus(exam,
				     say(exam, NODE_FOLDER "/node%d/cpulist", exam->nic.numa_node)),
		.allowed = account_affinity(exam),
		.is_listed = exam->config->cpus,
		.is_dedicated = exam->nic.address || exam->config->idle == IDLE_POLL,
	};

	if (!CPU_COUNT(&seating.near))
		seating.near = seating.online;
	return seating;
}

void check_cpus(struct exam *exam)
{
	const brant_config *config = exam->config;
	struct seating seating = survey(exam);

	exam->lcores = MAX(config->lcores, 1);
	if (config->cpus ? !strcmp(config->cpus, "none") : config->client) {
		find(exam, "cpus", seating.is_dedicated ? VERDICT_WARNING : VERDICT_OK,
		     "the lcores are not pinned");
		if (seating.is_dedicated)
			advise_of_cpus(exam, &seating);
	} else if (seating.is_listed ? check_listed(exam, &seating)
				     : check_unlisted(exam, &seating)) {
		if (exam->nic.numa_node != NO_NUMA_NODE)
			check_numa(exam, &seating);
		if (exam->lcores > 1)
			check_siblings(exam, &seating);
		if (seating.is_dedicated) {
			check_isolation(exam, &seating);
			check_governor(exam, &seating);
		}
	}
	if (config->listen || config->client)
		check_aes(exam);
}
