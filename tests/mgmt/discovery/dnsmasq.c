#include "tests/mgmt/discovery/dnsmasq.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/suite.h"

#define PROGRAM "/usr/sbin/dnsmasq"
#define SKIPPED_STATUS 77
#define START_MAX_MS 30000

unsigned count_in_file(int fd, const char *text)
{
	struct stat status;
	unsigned count = 0;
	char *content;

	REQUIRE(fstat(fd, &status) == 0);
	content = calloc(1, status.st_size + 1);
	REQUIRE(content && pread(fd, content, status.st_size, 0) == status.st_size);
	for (const char *at = content; (at = strstr(at, text)); at++)
		count++;
	free(content);
	return count;
}

unsigned dnsmasq_count(const struct dnsmasq *server, const char *text)
{
	return count_in_file(server->log_fd, text);
}

/* The IP is this process's own, so no parallel test takes the port while the server is stopped. */
static void choose_address(struct dnsmasq *server)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(0x7f800000 | getpid()) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	REQUIRE(bind(fd, (struct sockaddr *)&address, size) == 0);
	REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
	close(fd);
	server->address.ip = ntohl(address.sin_addr.s_addr);
	server->address.port = ntohs(address.sin_port);
	net_address_format(server->address, server->address_text);
}

static int write_settings(const struct dnsmasq *server, const char *records)
{
	int fd = memfd_create("dnsmasq.conf", MFD_CLOEXEC);

	REQUIRE(dprintf(fd,
			"no-resolv\nno-hosts\nlocal=/#/\nlog-queries\nlog-facility=-\n"
			"bind-interfaces\nlisten-address=%.*s\nport=%u\n%s\n",
			(int)strcspn(server->address_text, ":"), server->address_text,
			server->address.port, records) > 0);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

void dnsmasq_serve(struct dnsmasq *server, const char *records)
{
	int settings_fd;

	if (access(PROGRAM, X_OK) < 0) {
		puts("\nthere is no " PROGRAM "; install dnsmasq-base");
		exit(SKIPPED_STATUS);
	}
	dnsmasq_stop(server);
	if (!server->address.port)
		choose_address(server);
	settings_fd = write_settings(server, records);
	server->log_fd = memfd_create("dnsmasq.log", MFD_CLOEXEC);
	server->pid = fork();
	REQUIRE(server->pid >= 0);
	if (server->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(settings_fd, STDIN_FILENO);
		dup2(server->log_fd, STDERR_FILENO);
		execl(PROGRAM, PROGRAM, "--no-daemon", "--conf-file=-", NULL);
		_exit(1);
	}
	close(settings_fd);
	for (unsigned waited_ms = 0; !dnsmasq_count(server, "started"); waited_ms++) {
		REQUIRE(waited_ms < START_MAX_MS && waitpid(server->pid, NULL, WNOHANG) == 0);
		usleep(1000);
	}
}

void dnsmasq_stop(struct dnsmasq *server)
{
	if (!server->pid)
		return;
	kill(server->pid, SIGKILL);
	waitpid(server->pid, NULL, 0);
	close(server->log_fd);
	server->pid = 0;
}
