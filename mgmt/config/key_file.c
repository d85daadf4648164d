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

static bool decode(char *text, uint8_t key[REMOTING_KEY_BYTES])
{
	char *end;

	if (!strncmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)))
		text += strlen(TEXT_BYTE_ORDER_MARK);
	text += strspn(text, WHITESPACE);
	end = text + strspn(text, "0123456789abcdefABCDEF");
	if (end - text != KEY_DIGITS || end[strspn(end, WHITESPACE)])
		return false;
	*end = '\0';
	return OPENSSL_hexstr2buf_ex(key, REMOTING_KEY_BYTES, NULL, text, '\0');
}

int key_file_read(const char *path, uint8_t key[REMOTING_KEY_BYTES], brant_error *error)
{
	brant_error cause;
	char *text;
	int size = text_read_file("key file", path, KEY_FILE_MAX_BYTES, &text, &cause);
	int rc = MIN(size, 0);

	if (size >= 0) {
		if (!decode(text, key))
			rc = error_set(&cause, -EINVAL,
				       "the key file %s does not hold %zu hex digits", path,
				       KEY_DIGITS);
		explicit_bzero(text, size);
		free(text);
	}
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
