#include "partner.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stage.h"

void partner_start(struct bench *bench, struct partner *partner, const char *part)
{
	char flag[64];
	char *arguments[] = { program_invocation_name, flag, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], rc;

	*partner = (struct partner){ .socket = -1 };
	if (bench_failed(bench))
		return;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		bench_fail(bench, "no socket for the second process: %m");
		return;
	}
	snprintf(flag, sizeof(flag), PARTNER_FLAG "%s", part);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], PARTNER_SOCKET);
	rc = posix_spawn(&partner->pid, "/proc/self/exe", &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	partner->socket = ends[0];
	if (rc)
		bench_fail(bench, "cannot start the second process: %s", strerror(rc));
	partner_send(bench, partner->socket, &bench->options, sizeof(bench->options));
}

void partner_finish(struct bench *bench, struct partner *partner)
{
	int status = 0;

	if (partner->socket >= 0)
		close(partner->socket);
	if (partner->pid && (waitpid(partner->pid, &status, 0) < 0 || status))
		bench_fail(bench, "the second process failed");
}

void partner_send(struct bench *bench, int socket, const void *record, size_t size)
{
	if (!bench_failed(bench) && send(socket, record, size, MSG_NOSIGNAL) < 0)
		bench_fail(bench, "the other process has gone");
}

void partner_receive(struct bench *bench, int socket, void *record, size_t size)
{
	if (!bench_failed(bench) && recv(socket, record, size, 0) != (ssize_t)size)
		bench_fail(bench, "the other process has gone");
}

int partner_main(const struct bench_case *part)
{
	struct bench bench = { .what = part };

	/* A parent that died before this call is noticed as a hang-up. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	partner_receive(&bench, PARTNER_SOCKET, &bench.options, sizeof(bench.options));
	if (!bench_failed(&bench))
		part->run(&bench);
	if (bench_failed(&bench))
		warnx("%s: %s", part->name, bench.failure);
	return bench_failed(&bench);
}

void partner_await_hangup(void)
{
	char byte;

	while (recv(PARTNER_SOCKET, &byte, 1, 0) > 0)
		;
}
