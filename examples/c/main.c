/* Reserves a core, works for a second while it watches the lease, and releases it.
 *
 *   make -C contrib/libhard
 *   cc -o reserve examples/c/main.c -Idist/include dist/lib/libhard.a -pthread -lresolv
 *   ./reserve                                     alone, on this machine
 *   ./reserve '{"join": ["127.0.0.1:7460"]}'      as a client of `hard serve`
 */
#include <poll.h>
#include <stdio.h>

#include <hard.h>

/* Prints a call's answer, and returns its code. */
static int show(const char *call, int code, char **json) {
	printf("%s: %s\n", call, *json);
	hard_free(*json);
	return code;
}

static int work(hard_lease lease) {
	char *json;
	struct pollfd lost = {.fd = hard_lost_fd(lease), .events = POLLIN};
	for (int step = 0; step < 10; step++) {
		/* A real program polls its own descriptors here too. */
		if (poll(&lost, 1, 100) > 0 || !hard_valid(lease)) {
			show("lost", hard_describe(lease, &json), &json);
			return HARD_ERROR;
		}
	}
	return HARD_OK;
}

int main(int argc, char **argv) {
	char *json;
	hard_node node;
	hard_lease lease;

	int code = show("open", hard_open(argc > 1 ? argv[1] : NULL, &node, &json), &json);
	if (code != HARD_OK) return code;

	/* A refusal says why, and what came nearest. */
	show("find", hard_find(node, "1 core(clock >= 50GHz)", NULL, &json), &json);

	code = show("reserve", hard_reserve(node, "1 core", "{\"wait\": \"1m\", \"note\": \"the C example\"}", &lease, &json), &json);
	if (code == HARD_OK) {
		code = work(lease);
		show("release", hard_release(lease, &json), &json);
	}
	hard_close(node, NULL);
	return code;
}
