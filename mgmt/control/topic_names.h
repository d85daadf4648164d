/* The names of topics and groups that an operator may type. */
#ifndef MGMT_CONTROL_TOPIC_NAMES_H
#define MGMT_CONTROL_TOPIC_NAMES_H

#include <brant/topics.h>

#include "mgmt/control/command.h"

/** Whether UTF-8 text can be the name of a @p what. If not, the command has failed. */
bool need_topic_name(struct connection *connection, const char *what, const char *name);

#endif
