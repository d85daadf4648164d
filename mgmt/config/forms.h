/* The forms that text values take. Each check returns NULL, or how to write a right value. */
#ifndef MGMT_CONFIG_FORMS_H
#define MGMT_CONFIG_FORMS_H

#include <stdbool.h>

const char *form_check_name(const char *text);
const char *form_check_address(const char *text);
const char *form_check_node(const char *text);
const char *form_check_ip(const char *text);
const char *form_check_port_address(const char *text);
const char *form_check_cpus(const char *text);
const char *form_check_journal(const char *text);
const char *form_check_module(const char *text);
const char *form_check_word(const char *text);
const char *form_check_dispatcher(const char *text);
const char *form_check_lcore_range(const char *text);
const char *form_check_deployed_path(const char *text);
const char *form_check_routee(const char *text);

/** Read "2" or "2-5". @return false if it is neither. */
bool form_read_range(const char *text, unsigned *first, unsigned *last);

bool form_is_any(const char *text);
bool form_is_word(const char *text);
/** Whether @p module is a file's path, and not the name of a module that ships with Brant. */
bool form_is_module_file(const char *module);

#endif
