#include "actors/diagnosis/record_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

#include "dataplane/util.h"

#define MAGIC "BRANTREC"
#define VERSION 1
#define SLOT_BYTES sizeof(struct incident)
#define SLOTS_MAX 65536
#define SLOTS_PER_READ 16

/* It takes the room of one slot. */
struct header {
	char magic[8];
	uint64_t version;
	char node[64];
};

struct reading {
	bool is_running;
	record_visitor *visit;
	void *argument;
	struct record_summary *summary;
	uint64_t life_serial; /* Of the latest start, stop or crash. */
};

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

static uint64_t checksum_of(const struct incident *incident)
{
	return XXH3_64bits(&incident->serial, SLOT_BYTES - offsetof(struct incident, serial));
}

static off_t offset_of_slot(unsigned slot)
{
	return (off_t)((slot + 1) * SLOT_BYTES);
}

static void read_slot(struct reading *reading, unsigned slot, struct incident *incident)
{
	if (!incident->checksum && !incident->serial)
		return;
	if (incident->checksum != checksum_of(incident)) {
		reading->summary->damaged_slots++;
		return;
	}
	TERMINATE(incident->type_name);
	TERMINATE(incident->actor_type);
	TERMINATE(incident->target);
	TERMINATE(incident->sender);
	TERMINATE(incident->text);
	if (!reading->is_running && incident->flags & INCIDENT_IS_ONGOING)
		incident->flags = (incident->flags & ~INCIDENT_IS_ONGOING) | INCIDENT_NEVER_ENDED;
	if (incident->kind >= INCIDENT_START && incident->kind <= INCIDENT_CRASH &&
	    incident->serial > reading->life_serial) {
		reading->life_serial = incident->serial;
		reading->summary->has_stopped = incident->kind != INCIDENT_START;
	}
	/* A file's time is coarse, and may lie before what was last written. */
	reading->summary->written_ns = MAX(reading->summary->written_ns, incident->last_ns);
	reading->visit(reading->argument, slot, incident);
}

static int read_header(int fd, struct record_summary *summary)
{
	struct header header = { 0 };
	ssize_t size = pread(fd, &header, sizeof(header), 0);

	if (size <= 0)
		return size < 0 ? -errno : 0;
	if (memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 || !header.version)
		return -EBADMSG;
	TERMINATE(header.node);
	INCIDENT_SET(summary->node, header.node);
	return header.version > VERSION ? -EPROTONOSUPPORT : 0;
}

int record_file_read(int fd, bool is_running, record_visitor *visit, void *argument,
		     struct record_summary *summary)
{
	struct reading reading = { is_running, visit, argument, summary, 0 };
	struct incident slots[SLOTS_PER_READ];
	struct stat status;
	int rc;

	*summary = (struct record_summary){ .has_stopped = true };
	if (fstat(fd, &status) < 0)
		return -errno;
	summary->written_ns = BRANT_SECONDS(status.st_mtim.tv_sec) + status.st_mtim.tv_nsec;
	rc = S_ISREG(status.st_mode) ? read_header(fd, summary) : -EBADMSG;
	for (unsigned first = 0; rc == 0 && first < SLOTS_MAX; first += SLOTS_PER_READ) {
		ssize_t size = pread(fd, slots, sizeof(slots), offset_of_slot(first));

		if (size <= 0)
			return size < 0 ? -errno : 0;
		for (unsigned i = 0; i < size / SLOT_BYTES; i++)
			read_slot(&reading, first + i, &slots[i]);
		summary->damaged_slots += size % SLOT_BYTES != 0;
	}
	return rc;
}

const char *record_file_problem(int rc)
{
	switch (rc) {
	case -EBADMSG:
		return "it is damaged, or is no record of incidents";
	case -EPROTONOSUPPORT:
		return "it is in the format of a newer Brant";
	case -EAGAIN:
		return "another node writes it";
	default:
		return strerror(-rc);
	}
}

int record_file_lock(int fd)
{
	return fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0 ? -errno : 0;
}

bool record_file_is_locked(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int write_at(int fd, const void *bytes, size_t size, off_t offset)
{
	ssize_t done = TEMP_FAILURE_RETRY(pwrite(fd, bytes, size, offset));

	return done < 0 ? -errno : (size_t)done < size ? -ENOSPC : 0;
}

int record_file_write_header(int fd, const char *node)
{
	struct header header = { .version = VERSION };

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	INCIDENT_SET(header.node, node);
	return write_at(fd, &header, sizeof(header), 0);
}

int record_file_write(int fd, unsigned slot, struct incident *incident)
{
	incident->checksum = checksum_of(incident);
	return write_at(fd, incident, SLOT_BYTES, offset_of_slot(slot));
}
