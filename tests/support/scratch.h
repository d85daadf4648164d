/* Memory that a test need not free piece by piece. Thread: the test's. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include <stddef.h>

/** Zeros that last until scratch_clear(). */
void *scratch(size_t size);
void scratch_clear(void);

#endif
