/* Reads the examined machine's files. Every path is absolute, and taken from the exam's root. */
#ifndef MGMT_DOCTOR_MACHINE_H
#define MGMT_DOCTOR_MACHINE_H

#include <sys/stat.h>

#include "mgmt/doctor/exam.h"

#define CPU_FOLDER "/sys/devices/system/cpu"
#define NODE_FOLDER "/sys/devices/system/node"

/** Where this process finds @p path. */
const char *machine_path(struct exam *exam, const char *path);
bool machine_stat(struct exam *exam, const char *path, struct stat *status);
bool machine_has(struct exam *exam, const char *path);

/** A text file without its last line end, or NULL. */
const char *machine_text(struct exam *exam, const char *path);
/** What follows @p start and any blanks on the first line that begins so, or NULL. */
const char *machine_field(struct exam *exam, const char *path, const char *start);
/** The last part of where a symbolic link leads, or NULL. */
const char *machine_link(struct exam *exam, const char *path);
/** The paths that match @p pattern, in order, and then NULL. */
const char *const *machine_glob(struct exam *exam, const char *pattern);
/** Read a file such as "0-3,8". A missing one is empty. */
cpu_set_t machine_cpus(struct exam *exam, const char *path);
/** The hugepages or memory that /proc/meminfo gives in KiB after @p key, or 0. */
uint64_t machine_memory_bytes(struct exam *exam, const char *key);

/** The number that @p text starts with, or @p otherwise if it starts with none or is NULL. */
uint64_t number_in(const char *text, uint64_t otherwise);
/** The CPUs of a list with commas or blanks, as far as it is one. */
cpu_set_t cpus_in(const char *list);
cpu_set_t cpus_without(cpu_set_t cpus, const cpu_set_t *others);
/** Whether @p word is among the blank-separated words of @p text, which may be NULL. */
bool has_word(const char *text, const char *word);

#endif
