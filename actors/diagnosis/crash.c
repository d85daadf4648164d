/* The crash report. Nothing here allocates or uses a stream, since the heap may be what broke. */
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include "actors/diagnosis/activity.h"
#include "actors/diagnosis/scribe.h"
#include "actors/naming/names.h"
#include "actors/types/registry.h"

#define FRAMES_MAX 64
#define REPORT_SECONDS_MAX 3

static const struct {
	int number;
	const char *name;
} faults[] = { { SIGSEGV, "SIGSEGV" },
	       { SIGBUS, "SIGBUS" },
	       { SIGFPE, "SIGFPE" },
	       { SIGILL, "SIGILL" },
	       { SIGABRT, "SIGABRT" } };

/* Signal handlers belong to the process, and so do these. */
static _Atomic(const void *) reporter;
static _Atomic int first_fault;
static _Atomic(const struct host *) culprit_host;
static _Atomic uint32_t culprit_slot;
static atomic_bool is_recorded;

static void put_line(const char *label, const char *value)
{
	char line[BRANT_PATH_MAX + 64];
	char *end = stpcpy(line, label);

	for (; *value && end < line + sizeof(line) - 1; value++)
		*end++ = (char)((unsigned char)*value < ' ' || *value == 0x7f ? '?' : *value);
	*end++ = '\n';
	TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, end - line));
}

static void put_number(const char *label, uintptr_t number)
{
	char text[sizeof("0x") + 2 * sizeof(number)] = "";
	char *start = text + sizeof(text) - 1;

	do
		*--start = "0123456789abcdef"[number % 16];
	while (number /= 16);
	*--start = 'x';
	*--start = '0';
	put_line(label, start);
}

/* Line by line, so that damaged memory costs only the rest. */
static void put_actor(const struct host *host, uint32_t slot)
{
	const brant_msg *msg = host->ctx.msg;
	const brant_message_type *type;
	char path[BRANT_PATH_MAX];

	names_local_path(host, slot, path);
	put_line("  actor:        ", path);
	put_line("  actor type:   ", activity_actor_type(host, slot));
	put_line("  in:           ", activity_of(host, slot, msg));
	if (msg == &host->no_msg)
		return;
	put_number("  message id:   ", msg->type);
	type = type_by_id(host->system->types, msg->type);
	if (type)
		put_line("  message type: ", type->name);
}

static const char *name_of_fault(int number)
{
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		if (faults[i].number == number)
			return faults[i].name;
	return "a signal";
}

static void describe_actor(const struct host *host, uint32_t slot, struct incident *crash)
{
	const brant_message_type *type = NULL;
	char path[BRANT_PATH_MAX];

	names_local_path(host, slot, path);
	INCIDENT_SET(crash->target, path);
	INCIDENT_SET(crash->actor_type, activity_actor_type(host, slot));
	INCIDENT_SET(crash->text, activity_of(host, slot, host->ctx.msg));
	crash->target_ref = host->ctx.self;
	crash->worker = host->index;
	crash->flags = host->kind == HOST_LCORE ? INCIDENT_ON_LCORE : 0;
	crash->type = host->ctx.msg->type;
	if (crash->type)
		type = type_by_id(host->system->types, crash->type);
	if (type)
		INCIDENT_SET(crash->type_name, type->name);
}

static void record(int number, bool may_name_actor)
{
	const struct host *host = atomic_load(&culprit_host);
	uint32_t slot = atomic_load(&culprit_slot);
	struct incident crash = { .worker = INCIDENT_NO_WORKER };

	INCIDENT_SET(crash.sender, name_of_fault(number));
	if (may_name_actor && slot != SLOT_NONE)
		describe_actor(host, slot, &crash);
	scribes_save(&crash);
}

static void report(int number, const siginfo_t *cause)
{
	const struct host *host = host_on_this_thread;
	uint32_t slot = host ? host_caller(host) : SLOT_NONE;
	void *frames[FRAMES_MAX];

	atomic_store(&culprit_host, host);
	atomic_store(&culprit_slot, slot);
	if (host)
		log_flush(host->system->config.log);
	put_line("Brant crashed with ", name_of_fault(number));
	if (cause->si_code > 0)
		put_number("  address:      ", (uintptr_t)cause->si_addr);
	if (host)
		put_line("  node:         ", host->system->name);
	if (slot != SLOT_NONE)
		put_actor(host, slot);
	else
		put_line("  actor:        ", "none was running on this thread");
	put_line("  backtrace:", "");
	backtrace_symbols_fd(frames, backtrace(frames, FRAMES_MAX), STDERR_FILENO);
}

/* Standard error may be a full pipe, the unwinder may need a held lock, and the disk may hang. */
static void limit_report(int number)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = number };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0,
			      &(struct itimerspec){ .it_value.tv_sec = REPORT_SECONDS_MAX,
						    .it_interval.tv_sec = 1 },
			      NULL);
}

static void on_fault(int number, siginfo_t *cause, void *context)
{
	const void *self = __builtin_thread_pointer();
	const void *earlier = NULL;

	(void)context;
	if (atomic_compare_exchange_strong(&reporter, &earlier, self)) {
		atomic_store(&first_fault, number);
		limit_report(number);
		report(number, cause);
	} else if (earlier != self && cause->si_code != SI_TIMER) {
		sleep(REPORT_SECONDS_MAX); /* Let the first thread finish. */
	}
	number = atomic_load(&first_fault);
	/* A second fault on this thread may have come from the actor's names. */
	if (!atomic_exchange(&is_recorded, true))
		record(number, earlier != self || cause->si_code == SI_TIMER);
	signal(number, SIG_DFL);
	raise(number);
}

void brant_report_crashes(void)
{
	struct sigaction action = { .sa_sigaction = on_fault,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER };
	void *frame;

	backtrace(&frame, 1); /* Its first use loads the unwinder, which allocates. */
	sigemptyset(&action.sa_mask);
	sigaddset(&action.sa_mask, SIGPIPE);
	for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
		sigaction(faults[i].number, &action, NULL);
}
