#include "mgmt/control/task.h"

#include <errno.h>

#include "dataplane/thread.h"
#include "mgmt/node/stop.h"

struct task {
	brant_node *node;
	task_fn *run;
	const char *reason;
	pthread_t thread;
	bool has_client;
	bool is_joined; /* By the thread that stops the node. */
	_Atomic bool is_done;
	int rc;
	json_t *result;
	brant_error error;
	char argument[];
};

static void *task_run(void *argument)
{
	struct task *task = argument;

	task->rc = task->run(task->node, task->argument, &task->result, &task->error);
	atomic_store(&task->is_done, true);
	return NULL;
}

void task_close(brant_node *node)
{
	if (!node->task)
		return;
	if (!node->task->is_joined)
		pthread_join(node->task->thread, NULL);
	json_decref(node->task->result);
	free(node->task);
	node->task = NULL;
}

/* Under the lock, so that a node that has begun to stop sees every task. */
static int launch(brant_node *node, struct task *task)
{
	int rc;

	if (atomic_load(&node->phase) != NODE_SERVING)
		return -EAGAIN;
	if (node->task && (node->task->has_client || !atomic_load(&node->task->is_done)))
		return -EBUSY;
	task_close(node);
	rc = thread_start(&task->thread, "brant-task", NULL, task_run, task) < 0 ? -ENOMEM : 0;
	node->task = rc == 0 ? task : NULL;
	return rc;
}

void task_start(struct connection *connection, task_fn *run, const char *argument,
		const char *reason)
{
	brant_node *node = connection->node;
	struct task *task = malloc(sizeof(*task) + strlen(argument) + 1);
	int rc = -ENOMEM;

	if (task) {
		*task = (struct task){ node, run, reason, .has_client = true };
		memcpy(task->argument, argument, strlen(argument) + 1);
		pthread_mutex_lock(&node->settings_lock);
		rc = launch(node, task);
		pthread_mutex_unlock(&node->settings_lock);
	}
	if (rc == 0) {
		connection->state = task;
		return;
	}
	free(task);
	if (rc == -EAGAIN)
		connection_fail(connection, "not_ready", "the node is stopping or starting again");
	else if (rc == -EBUSY)
		connection_fail(connection, "busy",
				"a reload or a module's start is under way; try again");
	else
		connection_answer(connection, NULL);
}

void task_advance(struct connection *connection)
{
	struct task *task = connection->state;

	if (!atomic_load(&task->is_done))
		return;
	if (task->rc < 0)
		connection_fail(connection, task->reason, "%s", task->error.text);
	else
		connection_answer(connection, json_incref(task->result));
	connection_finish(connection);
}

void task_interrupt(struct connection *connection)
{
	connection_wake(connection);
}

void task_end(struct connection *connection)
{
	((struct task *)connection->state)->has_client = false;
}

int task_await(brant_node *node)
{
	struct task *task;

	pthread_mutex_lock(&node->settings_lock);
	task = node->task;
	pthread_mutex_unlock(&node->settings_lock);
	if (!task)
		return 0;
	task->is_joined = node_join_thread(node, task->thread) == 0;
	return task->is_joined ? 0 : -ETIMEDOUT;
}
