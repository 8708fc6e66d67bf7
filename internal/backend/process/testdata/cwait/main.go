// Command cwait makes a short timed wait in C, and then prints the time of day as Go sees it.
package main

/*
#include <pthread.h>
#include <time.h>

static void wait_a_moment(void) {
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	until.tv_nsec = 0;
	pthread_mutex_lock(&mutex);
	pthread_cond_timedwait(&never, &mutex, &until);
}
*/
import "C"

import "time"

func main() {
	C.wait_a_moment()
	println(time.Now().Unix())
}
