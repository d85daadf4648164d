/* Using a running system from threads that are not its workers. */
#ifndef BRANT_SYSTEM_H
#define BRANT_SYSTEM_H

#include <brant/actor.h>

/** The node's name. Thread: any. Ownership: the system's. */
BRANT_API const char *brant_system_name(const brant_system *system);
/** The node's `roles`, even before it is a member. Thread: any. Ownership: the system's. */
BRANT_API brant_texts brant_system_roles(const brant_system *system);
/** The number of lcores. Thread: any. */
BRANT_API unsigned brant_system_lcores(const brant_system *system);

/**
 * Give the calling thread a context, with which it can spawn, send and ask.
 * Ownership: the thread calls brant_detach() before it ends and before the system stops.
 * @return 0, -EMFILE if too many threads are attached, or -ENOMEM.
 */
BRANT_API int brant_attach(brant_system *system, brant_ctx **ctx);
/** Give a context back, and stop the actors that were placed on its thread. NULL is harmless. */
BRANT_API void brant_detach(brant_ctx *ctx);

/**
 * Register a module's message types, make its state and run its start function. Its settings come
 * from the node's config, or are the defaults where the system has none.
 * Thread: an attached one, outside any handler.
 * @return 0; -EEXIST if it has started, or a type's id or name clashes; -EINVAL for a wrong
 *         setting; -ENOEXEC for another ABI version; -ESHUTDOWN; or what its start returned.
 */
BRANT_API int brant_module_start(brant_ctx *ctx, const brant_module *module, brant_error *error);

/**
 * brant_ask_wait(ctx, letter, reply) asks, and blocks until the outcome, which `*reply` then
 * points to: the reply, or `brant_ask_failed`.
 * Thread: an attached one, outside any handler.
 * Ownership: the outcome is borrowed until the thread's next brant_ask_wait() or brant_detach().
 * @return 0 with a reply; -ETIMEDOUT past the deadline; -ECOMM if the request became a dead
 *         letter; or as brant_ask(), with `*reply` NULL.
 */
#define brant_ask_wait(ctx, ...) brant_ask_wait_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_ask_wait_sized(brant_ctx *ctx, const brant_letter *letter,
				   const brant_msg **reply, size_t letter_size);

/**
 * Run the actors that were placed on this thread, waiting up to @p timeout_ns for work. They
 * also run whenever the thread waits inside another call.
 * Thread: an attached one, outside any handler.
 * @return 1 if there was work, 0 if not, or -EPERM.
 */
BRANT_API int brant_poll(brant_ctx *ctx, uint64_t timeout_ns);

/**
 * On SIGSEGV, SIGBUS, SIGFPE, SIGILL or SIGABRT, write the node, the actor, the message type and a
 * backtrace to standard error, and then die by that signal. It replaces the process's handlers of
 * those signals. A stack overflow on a thread that is not Brant's is reported only if that thread
 * has called sigaltstack(). Thread: any.
 */
BRANT_API void brant_report_crashes(void);

#endif
