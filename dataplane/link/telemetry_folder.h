/*
 * The folder of DPDK's telemetry socket. The EAL does not start if it cannot bind there, takes a
 * folder that anyone has made, and falls back on /tmp itself; so the folder is made and checked
 * before it starts. Thread: the one that starts the EAL.
 */
#ifndef DATAPLANE_LINK_TELEMETRY_FOLDER_H
#define DATAPLANE_LINK_TELEMETRY_FOLDER_H

#include <brant/base.h>

/**
 * Make the folder for the EAL's file prefix @p prefix, closed to other users, until the process
 * exits. @return 0, or a negative errno: then the EAL must start without telemetry.
 */
int telemetry_folder_make(const char *prefix, brant_error *error);
/** The EAL has bound its socket, or never will. */
void telemetry_folder_settle(void);

#endif
