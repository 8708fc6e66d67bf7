package wait

import (
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// When it is quiet.
const (
	// Window is the silence that counts as quiet.
	Window = 100 * time.Millisecond
	// FinalWindow is the default silence that ends a run.
	FinalWindow = 750 * time.Millisecond
	// A change that follows this much silence came from one of the controller's own timers,
	// and lengthens the silence that ends the run, up to maxLearnedWindow.
	spontaneousAfter = 300 * time.Millisecond
	maxLearnedWindow = 5 * time.Second
	// RecordLimit and rewatchLimit bound the waits for a revision and for a watch that may never come.
	RecordLimit  = 3 * time.Second
	rewatchLimit = 30 * time.Second
	// PacedLimit is how long a pod's next stage waits for a controller that is never quiet.
	PacedLimit = 3 * time.Second
)

// When a controller has started.
const (
	// StartLimit is the time for its first request, and for its webhooks to listen.
	StartLimit = time.Minute
	// workerStart covers client-go's polling for synced caches, every 100 ms.
	workerStart = 120 * time.Millisecond
	// startWindow is the silence after which it is taken to have opened all its watches. They come in waves, a cache sync apart.
	startWindow = 150 * time.Millisecond
	// PollerAfter is when one that makes requests is taken to use no watches.
	PollerAfter = 5 * time.Second
)

// When a controller tries again.
const (
	firstRetry = oracle.FirstRetry
	// controller-runtime and client-go double their back-off from the first of these to the second.
	usualBackOff   = 5 * time.Millisecond
	longestBackOff = 1000 * time.Second
	// retryWaitLimit bounds the wait for a retry that may not be needed any more.
	retryWaitLimit = 10 * time.Second
	// backOffLimit is the longest back-off that a deadline waits out on the real clock.
	backOffLimit = 2 * time.Minute
)

// When the time is up.
const (
	// lastChance lets what is under way at the deadline finish.
	lastChance = 2 * time.Second
	// Forever stands for every time limit while the user is debugging.
	Forever = 24 * time.Hour
)

// When time is skipped. A Go controller always has a timer that is half a second away, so stopping at each would
// take too long. A jump goes to the next one, or else as far as these allow: the first is a share of the time since
// anything changed, up to longestJump, and the second a share of all that the run has skipped.
const (
	jumpsPerSilence, jumpsPerRun = 100, 1000
	shortestJump, longestJump    = time.Millisecond, time.Minute
	// A hasty run only picks out what is worth an exact one.
	hastyJumpsPerSilence = 10
	// With this, a Deployment's progress deadline of ten minutes still shows within a run's patience.
	longestHastyManagerJump = 3 * time.Minute
	// A silence may take this share of its length to skip, beyond the deadline.
	slowestSkip = 10
	// Kubernetes' own controllers cost more to wake, and take longer jumps.
	clusterJumpsPerSilence, shortestClusterJump = 5, 2 * time.Second
	// A recovery is worth telling if it came after this much was skipped.
	lateRecovery = 2 * time.Second
)

// What is a loop, and what is progress.
const (
	// podChanges covers a pod's way up or down.
	podChanges = 10
	// Making a pod again under the same name takes as long as changesPerRound do.
	changesPerRound = 40
	// mostGrowth is the number of new objects past which more of them are no progress.
	mostGrowth = 500
	// circlingChanges of the largest object fit into a history.
	circlingChanges = 32
	// lookEvery is the real time after which a pause lets its caller look for a loop.
	lookEvery = time.Second
)

// On a real cluster.
const (
	// realSlack is added to every time limit, for pulls and for the kubelet's back-off.
	realSlack = time.Minute
	// realWindow is the default silence that ends a run.
	realWindow = 2 * time.Second
	// realLastChance covers one round of a crash loop, in which the kubelet takes some 15 s to show the back-off.
	realLastChance = 45 * time.Second
)

// On a busy machine, where silence may mean that a process gets no core.
const (
	// Quiet is put off, a beat at a time and up to beatsLimit, while a process wants a core or our own timers run late.
	beat       = 10 * time.Millisecond
	lateTimer  = 25 * time.Millisecond
	beatsLimit = 3 * time.Second
	// Pulse is how often the harness checks that it is itself running, and sampleEvery how often it asks after the processes.
	Pulse       = 100 * time.Millisecond
	sampleEvery = time.Second
	// maxStretch is how many times its own length a time limit may grow.
	maxStretch = 4
)
