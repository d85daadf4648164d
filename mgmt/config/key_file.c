#include "mgmt/config/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "dataplane/error.h"
#include "mgmt/config/text.h"

#define KEY_DIGITS (2 * (size_t)REMOTING_KEY_BYTES)
#define KEY_FILE_MAX_BYTES KIB(4)
#define KEY_FILE_MODE 0600
#define WHITESPACE TEXT_BLANKS "\r\n"

/* Joining two files with cat leaves a byte order mark in the middle, or no line end. */
static const char *skip_gap(const char *text)
{
	text += strspn(text, WHITESPACE);
	if (!strncmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)))
		text += strlen(TEXT_BYTE_ORDER_MARK);
	return text + strspn(text, WHITESPACE);
}

static int decode(const char *path, const char *text, struct key_file *file, brant_error *error)
{
	file->count = 0;
	text = skip_gap(text);
	do {
		size_t digits = strspn(text, "0123456789abcdefABCDEF");

		if (!digits || digits % KEY_DIGITS)
			return error_set(error, -EINVAL,
					 "the key file %s does not hold %zu hex digits%s", path,
					 KEY_DIGITS, file->count ? " on each line" : "");
		if (file->count == REMOTING_KEYS_MAX)
			return error_set(error, -E2BIG,
					 "the key file %s holds more than %d keys; finish one "
					 "change of key before the next",
					 path, REMOTING_KEYS_MAX);
		for (size_t i = 0; i < REMOTING_KEY_BYTES; i++, text += 2)
			file->keys[file->count][i] = (uint8_t)(OPENSSL_hexchar2int(text[0]) << 4 |
							       OPENSSL_hexchar2int(text[1]));
		file->count++;
		text = skip_gap(text);
	} while (*text);
	return 0;
}

int key_file_read(const char *path, struct key_file *file, brant_error *error)
{
	brant_error cause;
	char *text;
	int size = text_read_file("key file", path, KEY_FILE_MAX_BYTES, &text, &cause);
	int rc = MIN(size, 0);

	if (size >= 0) {
		rc = decode(path, text, file, &cause);
		explicit_bzero(text, size);
		free(text);
	}
	if (rc == -E2BIG)
		return error_set(error, -EINVAL, "%s", cause.text);
	if (rc < 0)
		error_format(error,
			     "%s; copy the cluster's key there, or make one with "
			     "'brantctl keygen FILE'",
			     cause.text);
	return rc;
}

static int write_new_key(int fd)
{
	uint8_t key[REMOTING_KEY_BYTES];
	char digits[KEY_DIGITS + 1];
	int rc = 0;

	if (RAND_priv_bytes(key, sizeof(key)) != 1 ||
	    !OPENSSL_buf2hexstr_ex(digits, sizeof(digits), NULL, key, sizeof(key), '\0'))
		rc = -EIO;
	else if (fchmod(fd, KEY_FILE_MODE) < 0 || dprintf(fd, "%s\n", digits) < 0 || fsync(fd) < 0)
		rc = -errno;
	explicit_bzero(key, sizeof(key));
	explicit_bzero(digits, sizeof(digits));
	return rc;
}

int key_file_create(const char *path, brant_error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, KEY_FILE_MODE);
	int rc = fd < 0 ? -errno : write_new_key(fd);

	if (fd >= 0) {
		close(fd);
		if (rc < 0)
			unlink(path);
	}
	if (rc == -EEXIST)
		return error_set(error, rc,
				 "%s exists, and a key is never overwritten; remove it "
				 "or name another file",
				 path);
	return rc < 0 ? error_set(error, rc, "cannot write %s: %s", path, strerror(-rc)) : 0;
}

bool key_file_is_public(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && (status.st_mode & S_IROTH);
}
