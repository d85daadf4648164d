/* What goes out, what comes back, and the named failures. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <curl/curl.h>

#include "tests/remoting/http_client/scene.h"

static void check_what_is_sent(struct scene *scene)
{
	CHECK_TEXT(BODY(scene, AT("echo")), "GET /echo ");
	CHECK_EQUAL(scene->fetched->status, 200);
	CHECK_TEXT(BODY(scene, .method = "DELETE", text_of("%s/echo/?a=1#end", scene->url),
			AT("a/../b", "?#%"), .query = BRANT_TEXTS("q&", "x=é +\r\n", "none", "")),
		   "DELETE /echo/a%2F..%2Fb/%3F%23%25?a=1&q%26=x%3D%C3%A9%20%2B%0D%0A&none= ");
	CHECK_TEXT(BODY(scene, .query = BRANT_TEXTS("a", "b"), .body = "text", .body_size = 4),
		   "POST /?a=b Content-Length=4;text");
	CHECK_TEXT(BODY(scene, .method = "PUT",
			.headers = BRANT_TEXTS("content-type", "a/b", "Empty", " ")),
		   "PUT / content-type=a/b;Empty=;Content-Length=0;");
	CHECK_TEXT(BODY(scene, .method = "HEAD", .response_max_bytes = 1), "");
	CHECK_TEXT(brant_fetched_header(scene->fetched, "CONTENT-length"), "7");
}

static void check_refusals(struct scene *scene)
{
	static char wide[BRANT_FETCH_HEAD_MAX];
	const brant_fetch_options wrong[] = {
		{ .url = "file:///none" },
		{ .url = "http://", AT("localhost") },
		{ .url = text_of("%s/a b", scene->url) },
		{ .url = text_of("%s/\r\nA:b", scene->url) },
		{ .method = "GET / HTTP/1.1\r\n" },
		{ AT("..") },
		{ AT("a", "") },
		{ AT("a", NULL) },
		{ .query = BRANT_TEXTS("a") },
		{ .headers = BRANT_TEXTS("A", "b\r\nC: d") },
		{ .headers = BRANT_TEXTS("A", "b\n") },
		{ .headers = BRANT_TEXTS("A: b", "c") },
		{ .headers = BRANT_TEXTS("content-length", "1") },
		{ .body_size = 1 },
		{ .method = "HEAD", .body = "a", .body_size = 1 },
		{ .method = "DELETE", .redirects = 1 },
	};

	for (unsigned i = 0; i < ARRAY_COUNT(wrong); i++) {
		CHECK_EQUAL(scene_fetch(scene, wrong[i]), -EINVAL);
		CU_ASSERT_PTR_NULL(scene->fetched);
	}
	CHECK_EQUAL(FETCH(scene, .url = "http://127.0.0.1:port/"), -EINVAL);
	memset(wide, 'a', sizeof(wide) - 1);
	CHECK_EQUAL(FETCH(scene, .headers = BRANT_TEXTS("A", wide)), -EMSGSIZE);
}

TEST(a_request_arrives_as_written_and_users_text_stays_text)
{
	struct scene scene;
	char out[8];

	scene_open(&scene, NULL, (brant_http_client_options){ 0 });
	check_what_is_sent(&scene);
	check_refusals(&scene);
	CHECK_EQUAL(brant_url_escape(out, sizeof(out), "a&\n"), 7);
	CHECK_TEXT(out, "a%26%0A");
	CHECK_EQUAL(brant_url_escape(out, sizeof(out), "ab&\n"), -ENOSPC);
	CHECK_TEXT(out, "");
	scene.client = scene_client(&scene, (brant_http_client_options){ .proxy = scene.url });
	CHECK_TEXT(BODY(&scene, .url = "http://far.invalid/a"),
		   "GET http://far.invalid/a Proxy-Connection=Keep-Alive;");
	scene.client = scene_client(
		&scene, (brant_http_client_options){ .dispatcher = BRANT_DEFAULT_DISPATCHER });
	CHECK_EQUAL(FETCH(&scene, AT("echo")), -ECOMM);
	scene_close(&scene);
}

static void check_odd_head(struct scene *scene)
{
	const char *name, *value = NULL;
	const char *all = "";

	CHECK_TEXT(BODY(scene, AT("canned", "odd")), "hi");
	CHECK_EQUAL(scene->fetched->status, 418);
	while (brant_fetched_next_header(scene->fetched, &name, &value))
		all = text_of("%s%s=%s;", all, name, value);
	CHECK_TEXT(all, "A=1;Folded=x y;Empty=;a=2;Transfer-Encoding=chunked;");
	CU_ASSERT_PTR_NULL(brant_fetched_header(scene->fetched, "Link"));
}

static void check_redirects(struct scene *scene)
{
	CHECK_TEXT(BODY(scene, AT("to", "/echo")), "moved");
	CHECK_TEXT(brant_fetched_header(scene->fetched, "Location"), "/echo");
	CHECK_TEXT(BODY(scene, AT("to", "/echo"), .body = "a", .body_size = 1, .redirects = 1),
		   "GET /echo ");
	CU_ASSERT_PTR_NULL(brant_fetched_header(scene->fetched, "Location"));
	CHECK_TEXT(BODY(scene, AT("to", text_of("http://localhost:%u/echo", scene->ports[1])),
			.headers = BRANT_TEXTS("Authorization", "secret"), .redirects = 1),
		   "GET /echo ");
	CHECK_EQUAL(FETCH(scene, AT("to"), .redirects = 3), -ELOOP);
	CHECK_EQUAL(FETCH(scene, AT("to", "file://" ORIGIN_PY), .redirects = 1), -EPROTONOSUPPORT);
}

TEST(a_response_is_read_within_its_limits_or_fails_by_name)
{
	struct scene scene;

	scene_open(&scene, NULL, (brant_http_client_options){ 0 });
	check_odd_head(&scene);
	check_redirects(&scene);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "cut")), -ECONNRESET);
	CHECK_EQUAL(scene.fetched->body_size, 0);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "cut_chunks")), -ECONNRESET);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "cut_head")), -ECONNRESET);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "nothing")), -ECONNRESET);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "not_http")), -EPROTO);
	CHECK_EQUAL(FETCH(&scene, AT("canned", "wide")), -EMSGSIZE);
	CHECK_EQUAL(FETCH(&scene, AT("large", "1048576")), 0);
	CHECK_EQUAL(scene.fetched->body_size, MIB(1));
	CHECK_EQUAL(FETCH(&scene, AT("large", "1048577")), -EMSGSIZE);
	CHECK_EQUAL(FETCH(&scene, AT("hold", "body"), .response_max_bytes = 9), -EMSGSIZE);
	CHECK_EQUAL(FETCH(&scene, AT("large", "17000000"), .response_max_bytes = MIB(32)),
		    -EMSGSIZE);
	CU_ASSERT_PTR_NOT_NULL(strstr(scene.error.text, "limits.message_size"));
	scene_close(&scene);
}

TEST(a_certificate_must_be_trusted_and_have_the_name)
{
	static const char *const files[] = { "ca.pem", "ca.key", "localhost.pem", "localhost.key" };
	char folder[] = "/tmp/brant-tls-XXXXXX";
	char right[64], wrong[64];
	struct scene scene;

	REQUIRE(mkdtemp(folder));
	scene_open(&scene, folder, (brant_http_client_options){ 0 });
	snprintf(right, sizeof(right), "https://localhost:%u", scene.ports[1]);
	snprintf(wrong, sizeof(wrong), "https://here.invalid:%u", scene.ports[1]);
	CHECK_EQUAL(FETCH(&scene, .url = right), -EKEYREJECTED);
	scene.client = scene_client(
		&scene, (brant_http_client_options){ .ca_file = text_of("%s/ca.pem", folder) });
	CHECK_TEXT(BODY(&scene, .url = right, AT("connection")), "0");
	CHECK_TEXT(BODY(&scene, .url = right, AT("connection")), "0");
	CHECK_EQUAL(FETCH(&scene, .url = wrong), -EKEYREJECTED);
	CU_ASSERT_PTR_NOT_NULL(strstr(scene.error.text, "here.invalid"));
	CHECK_EQUAL(FETCH(&scene, .url = right, AT("to", scene.url), .redirects = 1),
		    -EPROTONOSUPPORT);
	CHECK_TEXT(BODY(&scene, AT("to", text_of("%s/echo", right)), .redirects = 1), "GET /echo ");
	CHECK_EQUAL(FETCH(&scene, AT("to", text_of("%s/to/%s", right, scene.url)), .redirects = 2),
		    -EPROTONOSUPPORT);
	scene.client = scene_client(&scene, (brant_http_client_options){ .trusts_anyone = true });
	CHECK_TEXT(BODY(&scene, .url = wrong), "GET / ");
	for (unsigned i = 0; i < ARRAY_COUNT(files); i++)
		unlink(text_of("%s/%s", folder, files[i]));
	rmdir(folder);
	CHECK_EQUAL(brant_http_client_spawn(scene.rig.ctx,
					    &(brant_http_client_options){ .ca_file = folder }, NULL,
					    NULL),
		    -ENOENT);
	scene_close(&scene);
}

static atomic_int next_multi_failure;

/* Stands before libcurl's own, which cannot be made to fail on purpose. */
CURLMcode curl_multi_socket_action(CURLM *multi, curl_socket_t s, int ev_bitmask, int *running)
{
	__typeof__(curl_multi_socket_action) *real = dlsym(RTLD_NEXT, __func__);
	CURLMcode code = real(multi, s, ev_bitmask, running);

	return code ?: (CURLMcode)atomic_exchange(&next_multi_failure, CURLM_OK);
}

TEST(a_failure_of_libcurl_ends_the_running_requests_and_no_later_one)
{
	struct scene scene;

	scene_open(&scene, NULL, (brant_http_client_options){ 0 });
	next_multi_failure = CURLM_OUT_OF_MEMORY;
	CHECK_EQUAL(FETCH(&scene, AT("hold"), .timeout_ns = BRANT_SECONDS(5)), -ENOBUFS);
	CHECK_TEXT(BODY(&scene, AT("echo")), "GET /echo ");
	scene_close(&scene);
}

#define CHECK_TIMEOUT(scene, words, ...)                     \
	(CHECK_EQUAL(FETCH(scene, __VA_ARGS__), -ETIMEDOUT), \
	 CHECK_TEXT(strstr((scene)->error.text, words) ? words : (scene)->error.text, words))

TEST(each_kind_of_stall_meets_its_timeout)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int mute = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct scene scene;
	const char *url;

	REQUIRE(bind(mute, (void *)&address, sizeof(address)) == 0);
	REQUIRE(getsockname(mute, (void *)&address, &(socklen_t){ sizeof(address) }) == 0);
	url = text_of("https://127.0.0.1:%u", ntohs(address.sin_port));
	scene_open(&scene, NULL, (brant_http_client_options){ .idle_timeout_ns = BRANT_MS(50) });
	CHECK_EQUAL(FETCH(&scene, .url = url), -ECONNREFUSED);
	CHECK_TIMEOUT(&scene, "idle", AT("hold"));
	CHECK_TIMEOUT(&scene, "idle", AT("hold", "body"));
	scene.client = scene_client(&scene, (brant_http_client_options){ 0 });
	CHECK_TIMEOUT(&scene, "request's timeout", AT("hold"), .timeout_ns = BRANT_MS(50));
	REQUIRE(listen(mute, 1) == 0);
	scene.client = scene_client(&scene,
				    (brant_http_client_options){ .connect_timeout_ns = BRANT_MS(50),
								 .trusts_anyone = true });
	CHECK_TIMEOUT(&scene, "connect timeout", .url = url);
	scene_await_held(&scene, 0);
	scene_close(&scene);
	close(mute);
}
