/* Judges a machine against what a config needs. It only reads. */
#ifndef MGMT_DOCTOR_DOCTOR_H
#define MGMT_DOCTOR_DOCTOR_H

#include <jansson.h>

#include <brant/base.h>

/** NULL means the default. */
struct doctor_request {
	const char *file;
	const char *root; /* Stands for "/" in every path but the file's. */
	const char *user;
};

/**
 * Run the checks. Ownership: the caller releases the report, whose shape docs/doctor.md gives.
 * @return NULL, with @p error set, if the root or the user does not exist.
 */
json_t *doctor_examine(const struct doctor_request *request, brant_error *error);

#endif
