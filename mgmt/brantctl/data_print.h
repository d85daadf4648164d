/* Prints a replicated value from the frames of its rows. */
#ifndef MGMT_BRANTCTL_DATA_PRINT_H
#define MGMT_BRANTCTL_DATA_PRINT_H

#include "mgmt/control/data_rows.h"
#include "mgmt/control/wire.h"

/** Whether the functions below can take it. */
bool data_row_is_sound(const struct frame *frame);
/** A string; or if it is not UTF-8, {"hex":DIGITS}. */
json_t *data_json_bytes(brant_bytes bytes);
/** @return NULL without memory. */
json_t *data_rows_json(struct bytes rows);
/** For people. With @p is_raw, a register's bytes are written as they are, and nothing else. */
void data_rows_print(struct bytes rows, bool is_raw);
/** Say how to get the page that follows @p last. */
void data_print_next(brant_bytes last);

#endif
