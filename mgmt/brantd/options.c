#include "mgmt/brantd/options.h"

#include <argp.h>
#include <errno.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "mgmt/config/config.h"
#include "mgmt/config/keys.h"
#include "mgmt/control/socket.h"

enum {
	OPTION_CONFIG = 'c',
	OPTION_SET = 0x100,
	OPTION_LIST_KEYS,
	OPTION_CHECK,
	OPTION_FIRST_KEY, /* Plus the key's index. */
};

static const struct argp_option fixed_options[] = {
	{ "config", OPTION_CONFIG, "FILE", 0, "Read this config file; flags override it", 1 },
	{ "set", OPTION_SET, "KEY=VALUE", 0, "Set any config key", 1 },
	{ "check", OPTION_CHECK, NULL, 0, "Check the config and exit, starting nothing", 1 },
	{ "list-keys", OPTION_LIST_KEYS, NULL, 0, "Print every config key and exit", 1 },
};

static const char documentation[] =
	"Run a Brant node in the foreground, until SIGTERM or SIGINT.\v"
	"--seed, --module and --set may be repeated. Examples:\n"
	"  brantd --module echo\n"
	"  brantd --name app --listen 127.0.0.1:7500 --seed 127.0.0.1:7470 \\\n"
	"         --control app.sock --module ./desk.so";

struct parsing {
	brant_config *config;
	brant_error *error;
	const char *file;
	bool only_checks;
	char *lists[CONFIG_KEYS_MAX]; /* What a repeated flag has gathered. */
	int rc;
};

static error_t find_file(int option, char *argument, struct argp_state *state)
{
	struct parsing *parsing = state->input;

	if (option == OPTION_CONFIG) {
		if (parsing->file)
			argp_error(state, "give one config file");
		parsing->file = argument;
	} else if (option == OPTION_CHECK) {
		parsing->only_checks = true;
	} else if (option == OPTION_LIST_KEYS) {
		config_keys_print(stdout);
		exit(EXIT_SUCCESS);
	} else if (option == ARGP_KEY_ARG) {
		argp_error(state, "unexpected argument '%s'; a config file follows -c",
			   text_make_printable(argument));
	} else if (option < OPTION_SET || option >= OPTION_FIRST_KEY + CONFIG_KEYS_MAX) {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int set_pair(struct parsing *parsing, const char *pair)
{
	/* A path may hold '=' too. */
	const char *dot = *pair == '/' ? strchr(pair, '.') : NULL;
	size_t skipped = dot && strchr(dot, '=') ? dot - pair : 0;
	size_t key_size = skipped + strcspn(pair + skipped, "=");
	char key[2 * BRANT_PATH_MAX];

	if (!pair[key_size])
		return error_set(parsing->error, -EINVAL,
				 "--set %.100s has no value; write --set KEY=VALUE", pair);
	snprintf(key, sizeof(key), "%.*s", (int)key_size, pair);
	return brant_config_set(parsing->config, text_trim(key), pair + key_size + 1,
				parsing->error);
}

static int set_flag(struct parsing *parsing, size_t index, const char *value)
{
	const struct config_key *key = &config_keys[index];
	char **list = &parsing->lists[index];
	char *longer;

	/* Most likely a shell variable that was not set, which must not mean the default. */
	if (!*value)
		return error_set(parsing->error, -EINVAL, "--%s is empty; write --%s %s", key->flag,
				 key->flag, key->form);
	if (key->kind == KEY_LIST) {
		if (asprintf(&longer, "%s,%s", *list ? *list : "", value) < 0)
			return error_set(parsing->error, -ENOMEM, "out of memory");
		free(*list);
		value = *list = longer;
	}
	return brant_config_set(parsing->config, key->name, value, parsing->error);
}

static error_t apply_flag(int option, char *argument, struct argp_state *state)
{
	struct parsing *parsing = state->input;

	if (option == OPTION_SET)
		parsing->rc = set_pair(parsing, argument);
	else if (option >= OPTION_FIRST_KEY && option < OPTION_FIRST_KEY + CONFIG_KEYS_MAX)
		parsing->rc = set_flag(parsing, option - OPTION_FIRST_KEY, argument);
	else if (option != OPTION_CONFIG && option != OPTION_CHECK)
		return ARGP_ERR_UNKNOWN;
	return parsing->rc < 0 ? EINVAL : 0;
}

static void list_options(struct argp_option *options)
{
	memcpy(options, fixed_options, sizeof(fixed_options));
	options += ARRAY_COUNT(fixed_options);
	for (size_t i = 0; i < config_key_count; i++)
		if (config_keys[i].flag)
			*options++ = (struct argp_option){
				.name = config_keys[i].flag,
				.key = OPTION_FIRST_KEY + (int)i,
				.arg = config_keys[i].form,
				.doc = config_keys[i].help,
				.group = 2,
			};
}

int options_apply(int argc, char **argv, brant_config *config, brant_error *error)
{
	struct argp_option options[ARRAY_COUNT(fixed_options) + CONFIG_KEYS_MAX + 1] = { 0 };
	struct argp argp = { .options = options, .parser = find_file, .doc = documentation };
	struct parsing parsing = { .config = config, .error = error };
	char control[PATH_MAX];

	argp_program_version = "brantd " BRANT_VERSION_TEXT;
	argp_err_exit_status = EXIT_USAGE;
	list_options(options);
	argp_parse(&argp, argc, argv, 0, NULL, &parsing);

	parsing.rc = brant_config_set(config, "listen", CONFIG_DEFAULT_LISTEN, error);
	if (parsing.rc == 0)
		parsing.rc =
			brant_config_set(config, "control", control_default_path(control), error);
	if (parsing.rc == 0 && parsing.file)
		parsing.rc = brant_config_read(config, parsing.file, error);
	argp.parser = apply_flag;
	if (parsing.rc == 0)
		argp_parse(&argp, argc, argv, 0, NULL, &parsing);
	for (size_t i = 0; i < config_key_count; i++)
		free(parsing.lists[i]);
	if (parsing.rc == 0 && parsing.only_checks)
		return brant_config_check(config, error) ?: OPTIONS_ARE_CHECKED;
	return parsing.rc;
}
