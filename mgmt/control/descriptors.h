/* What brantd and brantctl do before they open anything. */
#ifndef MGMT_CONTROL_DESCRIPTORS_H
#define MGMT_CONTROL_DESCRIPTORS_H

#include <fcntl.h>
#include <unistd.h>

/**
 * Keep a socket from taking the number of a closed standard stream, and with it that stream's
 * bytes. Reading or writing such a stream still fails, as it would have.
 */
static inline void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

#endif
