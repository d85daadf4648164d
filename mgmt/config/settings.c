#include "mgmt/config/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/module.h"
#include "dataplane/error.h"
#include "mgmt/config/forms.h"
#include "mgmt/config/nearest.h"
#include "mgmt/config/secrets.h"

struct config_key settings_key_of(const brant_setting *setting)
{
	static const char *const switch_words[] = { "false", "true", NULL };
	static const struct config_key kinds[] = {
		[BRANT_SETTING_TEXT] = { .kind = KEY_TEXT },
		[BRANT_SETTING_PATH] = { .kind = KEY_TEXT, .is_path = form_is_any },
		[BRANT_SETTING_LIST] = { .kind = KEY_LIST },
		[BRANT_SETTING_COUNT] = { .kind = KEY_NUMBER, .quantity = QUANTITY_COUNT },
		[BRANT_SETTING_SIZE] = { .kind = KEY_NUMBER, .quantity = QUANTITY_SIZE },
		[BRANT_SETTING_DURATION] = { .kind = KEY_NUMBER, .quantity = QUANTITY_DURATION },
		[BRANT_SETTING_SWITCH] = { .kind = KEY_CHOICE, .words = switch_words },
		[BRANT_SETTING_CHOICE] = { .kind = KEY_CHOICE },
	};
	struct config_key key = kinds[setting->kind];

	key.name = setting->name;
	key.is_secret = setting->is_secret ||
			(setting->kind == BRANT_SETTING_TEXT && name_is_secret(setting->name));
	key.check = setting->check;
	key.min = setting->min;
	key.max = setting->max ?: UINT64_MAX;
	key.words = key.words ?: setting->words;
	return key;
}

static int read_section(const brant_config *config, const brant_module *module,
			struct section **list, brant_error *error)
{
	struct config_key *keys;
	size_t count = 0;
	int rc;

	while (module->settings && module->settings[count].name)
		count++;
	keys = calloc(count + 1, sizeof(*keys));
	if (!keys)
		return error_set(error, -ENOMEM, "out of memory for the config");
	for (size_t i = 0; i < count; i++)
		keys[i] = settings_key_of(&module->settings[i]);
	rc = section_read(&config->entries, SECTION_MODULE, module->name,
			  (struct key_table){ keys, count }, list, error);
	free(keys);
	return rc == -ENOENT ? -EINVAL : rc;
}

int settings_read(const brant_config *config, const brant_module *module, void *state,
		  struct section **list, brant_error *error)
{
	enum section_kind kind;
	int rc;

	if (module->settings && (section_classify(module->name, &kind, NULL) < 0 ||
				 kind != SECTION_MODULE || !strcasecmp(module->name, MAIN_SECTION)))
		return error_set(error, -EINVAL,
				 "module %s has settings, but that section is Brant's own; rename "
				 "the module",
				 module->name);
	rc = read_section(config, module, list, error);
	for (size_t i = 0; rc == 0 && state && module->settings && i < (*list)->key_count; i++) {
		const struct section_value *value = &(*list)->values[i];

		if (value->is_set)
			module_store_setting(state, &module->settings[i], value->number,
					     value->text,
					     (brant_texts){ (const char *const *)value->list.items,
							    value->list.count });
	}
	return rc;
}

static bool offer_owners(const struct text_list *modules, const struct entry *entry,
			 struct nearest *nearest)
{
	for (size_t i = 0; i < modules->count; i++) {
		if (entry_is_in(entry, SECTION_MODULE, modules->items[i]))
			return true;
		nearest_offer(nearest, modules->items[i]);
	}
	return false;
}

static void refuse_section(const struct assignment *assignment, const char *meant_module,
			   brant_error *error)
{
	char name[256];
	struct nearest key = { .typed = name };

	snprintf(name, sizeof(name), "%.100s.%.100s", assignment->section, assignment->name);
	for (size_t i = 0; i < config_key_count; i++)
		nearest_offer(&key, config_keys[i].name);
	if (meant_module)
		error_format(error, "unknown key '%s'; did you mean '%s.%.100s'?", name,
			     meant_module, assignment->name);
	else if (key.best && key.distance <= 2)
		config_key_find(name, error);
	else
		error_format(error,
			     "unknown key '%s'; if '%.100s' is a module, add it to modules, or to "
			     "later_modules if the program starts it",
			     name, assignment->section);
}

int settings_check_owners(const brant_config *config, const struct text_list *modules,
			  brant_error *error)
{
	for (size_t i = 0; i < config->entries.count; i++) {
		const struct entry *entry = &config->entries.items[i];
		struct nearest nearest = { .typed = entry->assignment.section };

		if (entry->kind != SECTION_MODULE || offer_owners(modules, entry, &nearest) ||
		    offer_owners(&config->later_modules, entry, &nearest))
			continue;
		refuse_section(&entry->assignment, nearest.best, error);
		return origin_blame(entry->assignment.origin, -EINVAL, error);
	}
	return 0;
}
