#include "mgmt/doctor/exam.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "dataplane/link/cpus.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@="

static char *finish_text(struct exam *exam)
{
	obstack_1grow(&exam->texts, '\0');
	return obstack_finish(&exam->texts);
}

/* Yields the text of the calling function's format and its arguments. */
#define FORMATTED(exam, format)                                     \
	({                                                          \
		va_list arguments;                                  \
		va_start(arguments, format);                        \
		obstack_vprintf(&(exam)->texts, format, arguments); \
		va_end(arguments);                                  \
		finish_text(exam);                                  \
	})

const char *say(struct exam *exam, const char *format, ...)
{
	return FORMATTED(exam, format);
}

const char *say_also(struct exam *exam, const char *list, const char *item)
{
	return list ? say(exam, "%s, %s", list, item) : item;
}

const char *say_size(struct exam *exam, uint64_t bytes)
{
	if (bytes == UNLIMITED)
		return "unlimited";
	return bytes < MIB(1) ? say(exam, "%" PRIu64 " KiB", bytes / KIB(1))
			      : say(exam, "%" PRIu64 " MiB", bytes / MIB(1));
}

const char *say_cpus(struct exam *exam, const cpu_set_t *cpus)
{
	char text[CPU_SETSIZE * sizeof("1023,")] = "none";

	return say(exam, "%s", cpus_format(cpus, text, sizeof(text)));
}

json_t *exam_json_text(const char *text)
{
	json_t *value = text ? json_string(text) : json_null();
	char *plain = text && !value ? strdup(text) : NULL;

	for (char *at = plain; at && *at; at++)
		if (*at & 0x80)
			*at = '?';
	value = value ?: json_string(plain);
	free(plain);
	return value;
}

void find(struct exam *exam, const char *check, enum verdict verdict, const char *format, ...)
{
	static const char *const names[VERDICT_COUNT] = { "ok", "warning", "fault" };

	exam->latest = json_pack("{ss ss so sn sn s[]}", "check", check, "verdict", names[verdict],
				 "detail", exam_json_text(FORMATTED(exam, format)), "advice",
				 "caution", "commands");
	json_array_append_new(exam->findings, exam->latest);
	exam->counts[verdict]++;
}

static void add_remark(struct exam *exam, const char *key, const char *text)
{
	const char *before = json_string_value(json_object_get(exam->latest, key));

	json_object_set_new(exam->latest, key,
			    exam_json_text(before ? say(exam, "%s %s", before, text) : text));
}

void advise(struct exam *exam, const char *format, ...)
{
	add_remark(exam, "advice", FORMATTED(exam, format));
}

void caution(struct exam *exam, const char *format, ...)
{
	add_remark(exam, "caution", FORMATTED(exam, format));
}

/* Whether a terminal and JSON both carry @p word unchanged. */
static bool is_printable(const char *word)
{
	json_t *value = json_string(word);
	char *shown = strdup(word);
	bool is_same = value && shown && !strcmp(text_make_printable(shown), word);

	json_decref(value);
	free(shown);
	return is_same;
}

static void grow_by_word(struct obstack *text, const char *word)
{
	bool needs_escapes = !is_printable(word);

	if (*word && !word[strspn(word, PLAIN_IN_SHELL)]) {
		obstack_printf(text, "%s", word);
		return;
	}
	obstack_printf(text, needs_escapes ? "$'" : "'");
	for (const unsigned char *at = (const unsigned char *)word; *at; at++)
		if (needs_escapes && !strchr(PLAIN_IN_SHELL, *at))
			obstack_printf(text, "\\%03o", *at);
		else if (*at == '\'')
			obstack_printf(text, "'\\''");
		else
			obstack_1grow(text, *at);
	obstack_1grow(text, '\'');
}

void prescribe(struct exam *exam, const char *format, ...)
{
	va_list words;

	va_start(words, format);
	for (const char *mark; (mark = strstr(format, "%s")); format = mark + strlen("%s")) {
		obstack_grow(&exam->texts, format, mark - format);
		grow_by_word(&exam->texts, va_arg(words, const char *));
	}
	va_end(words);
	obstack_printf(&exam->texts, "%s", format);
	json_array_append_new(json_object_get(exam->latest, "commands"),
			      json_string(finish_text(exam)));
}

void prescribe_boot_options(struct exam *exam, const char *topic, const char *options)
{
	prescribe(exam, "mkdir -p /etc/default/grub.d");
	prescribe(exam, "echo %s >%s",
		  say(exam, "GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s\"", options),
		  say(exam, "/etc/default/grub.d/brant-%s.cfg", topic));
	prescribe(exam, "update-grub");
	advise(exam, "The commands take effect at the next boot.");
}
