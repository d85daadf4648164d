/* A shared, read-mostly hash table under liburcu's QSBR. Keys are bytes, hashed with a secret. */
#ifndef DATAPLANE_TABLE_H
#define DATAPLANE_TABLE_H

#include <stdbool.h>
#include <stddef.h>

struct table;

/**
 * Open a read section on any thread; sections nest. An lcore is always inside one, which ends
 * with each loop pass. Values found in a section are valid until it ends.
 * @return What rcu_leave() needs.
 */
bool rcu_enter(void);
void rcu_leave(bool entered);
/** End the calling thread's section and begin the next. */
void rcu_quiesce(void);

/** @return NULL without memory. */
struct table *table_create(void);
/** Free the table and its values. Thread: any, outside a read section, once nobody uses it. */
void table_destroy(struct table *table);

/**
 * Store a copy of @p value, aligned to 8 bytes, under a new key. Thread: any.
 * @return 0, -EEXIST or -ENOMEM.
 */
int table_add(struct table *table, const void *key, size_t key_size, const void *value,
	      size_t value_size);
/** The same, but replace any earlier value in one step. @return 0 or -ENOMEM. */
int table_put(struct table *table, const void *key, size_t key_size, const void *value,
	      size_t value_size);
/** Thread: any; never waits for readers. @return Whether the key was there. */
bool table_remove(struct table *table, const void *key, size_t key_size);

/** Thread: any, inside a read section. @return The value, or NULL. */
const void *table_find(struct table *table, const void *key, size_t key_size);
/** Visit every value, in the order of the keys while memory lasts. Thread: any. */
void table_each(struct table *table, void (*visit)(const void *value, void *argument),
		void *argument);

#endif
